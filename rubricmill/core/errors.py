"""The errors that end a command, and the signals that end one row."""


class RubricmillError(Exception):
    """A failure that is shown as one message: its cause, then its mend."""

    exit_status = 1


class InputError(RubricmillError):
    """A bad recipe, file or argument."""

    exit_status = 2


class RunError(RubricmillError):
    """The run, or one of its gates, failed."""


class StageError(RunError):
    """A stage finished and wrote its tables, and its result fails the build."""

    def __init__(self, message: str, stage: str) -> None:
        super().__init__(message)
        self.stage = stage


class ModelError(RunError):
    """One request failed for good. A build loses that row until its next run; a reward raises."""


class Drop(Exception):
    """The row leaves the build, with the reason and evidence that the ledger will show."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


class Pending(Exception):
    """The row needs a reply that cannot be had yet: `budget`, `quota` or `batch`."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail
