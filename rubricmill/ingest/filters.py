class RowFilters:
    def __init__(self, recipe): ...
    def fingerprint(self):
        return None

    def validate(self): ...
    def system_of(self, source):
        return None

    def applied(self, drafts, source):
        return drafts
