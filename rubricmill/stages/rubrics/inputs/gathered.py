"""The inputs that a recipe names, loaded once, and chosen by source."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

from rubricmill.core.errors import InputError
from rubricmill.core.hashing import digest, file_sha256
from rubricmill.core.plugins import plugin_fingerprint
from rubricmill.core.records import RoutedPrompt
from rubricmill.recipe.rubrics import SharedInputs, SourceRubrics
from rubricmill.runner.context import Context
from rubricmill.stages.rubrics.inputs import plugins
from rubricmill.stages.rubrics.inputs.edits import Edit, read_edits
from rubricmill.stages.rubrics.inputs.house_rules import HouseRules, read_house_rules
from rubricmill.stages.rubrics.inputs.own_rubrics import SHOWN, OwnRubrics
from rubricmill.stages.rubrics.notes import TEMPLATES, Ask, Note, note_of
from rubricmill.stages.rubrics.records import DraftCriterion
from rubricmill.stages.rubrics.repeats import embedder_of
from rubricmill.stages.shared.judging.brevity import needs_brevity
from rubricmill.stages.shared.judging.sizes import RUBRIC_TOKENS, text_tokens
from rubricmill.verifiers.kinds import task_verifier

T = TypeVar("T")
_INSTRUCTION_TOKENS = 200


class Inputs:
    """Making one reads every file and loads every plugin, so it raises for any that cannot be used."""

    def __init__(self, context: Context) -> None:
        self.context = context
        recipe = context.recipe
        self.house_rules = cache(lambda path: _naming("house_rules", read_house_rules, recipe.path(path)))
        self.own_rubrics = cache(lambda path: _naming("examples", OwnRubrics.read, path, recipe))
        self.sources = {
            source.name: SourceInputs(self, source.rubrics.over(recipe.rubrics)) for source in recipe.sources
        }
        self.edits_file: Path | None = recipe.path(recipe.rubrics.edits) if recipe.rubrics.edits else None
        self.edits: dict[str, Edit] = _naming("edits", read_edits, self.edits_file) if self.edits_file else {}

    def of(self, prompt: RoutedPrompt) -> "SourceInputs":
        return self.sources[prompt.source]

    @cached_property
    def fingerprint(self) -> object:
        return {
            "sources": {name: inputs.fingerprint() for name, inputs in self.sources.items()},
            "edits": self.edits_file and file_sha256(self.edits_file),
            "templates": self.context.templates.hashes(*TEMPLATES),
        }


class SourceInputs:
    def __init__(self, inputs: Inputs, settings: SourceRubrics) -> None:
        self.context, self.settings = inputs.context, settings
        folder = self.context.recipe.folder
        self.house_rules = inputs.house_rules(settings.house_rules) if settings.house_rules else HouseRules()
        self.own_rubrics = inputs.own_rubrics(settings.examples) if settings.examples else None
        self.writer = plugins.writer_of(settings.writer, folder) if settings.writer else None
        self.checks = [plugins.rule_of(name, folder) for name in settings.checks or ()]
        self.filters = [plugins.filter_of(name, folder) for name in settings.filters or ()]

    def fingerprint(self) -> object:
        settings, folder = self.settings, self.context.recipe.folder
        names = filter(None, [settings.writer, *(settings.checks or ()), *(settings.filters or ())])
        embedder = self.own_rubrics and embedder_of(self.context)
        return {
            "settings": settings.model_dump(exclude=SharedInputs.model_fields.keys() - {"guidance"}),
            "house_rules": digest(self.house_rules.model_dump()),
            "examples": self.own_rubrics and [self.own_rubrics.identity, embedder and embedder.identity],
            "plugins": [plugin_fingerprint(name, folder) for name in names],
        }

    def attached(self, prompt: RoutedPrompt) -> list[DraftCriterion]:
        """The criteria that every rubric of this source and domain has."""
        always = [rule.criterion() for rule in self.house_rules.for_domain(prompt.domain).always]
        by_text = {criterion.text: criterion for criterion in [*always, *self.checks]}
        return [
            DraftCriterion(
                **criterion.model_dump() | {"tags": ["house_rule"]},
                id=prompt.id,
                origin="house_rule",
                fixed=True,
                given_weight=criterion.weight,
            )
            for criterion in by_text.values()
        ]

    def standing_notes(self, prompt: RoutedPrompt) -> list[Note]:
        """What holds for a revision as it does for a draft."""
        templates, notes = self.context.templates, []
        if self.settings.guidance:
            notes.append(note_of(templates, "guidance", self.settings.guidance))
        if principles := self.house_rules.for_domain(prompt.domain).principles:
            notes.append(note_of(templates, "house_rules", "\n".join(f"- {each}" for each in principles)))
        return notes

    def note_tokens(self, reference: str, passages: Sequence[str]) -> int:
        """About how much the notes add to a request for a draft."""
        settings, rules = self.settings, self.house_rules.for_domain(None)
        material = [
            settings.guidance or "",
            "".join([*rules.principles, *(rule.text for rule in rules.always)]),
            reference * (settings.reference + settings.process),
            "".join(passages) * settings.passages,
        ]
        examples = SHOWN * 2 * RUBRIC_TOKENS if self.own_rubrics else 0
        return examples + sum(text_tokens(text) + _INSTRUCTION_TOKENS for text in material if text)

    async def draft_notes(self, prompt: RoutedPrompt) -> list[Note]:
        templates, notes = self.context.templates, self.standing_notes(prompt)
        if attached := self.attached(prompt):
            notes.append(note_of(templates, "attached", "\n".join(f"- {each.text}" for each in attached)))
        if self.own_rubrics:
            nearest = await self.own_rubrics.nearest(prompt, embedder_of(self.context))
            notes.append(note_of(templates, "own_rubrics", nearest))
        if needs_brevity(self.context.models, "writer"):
            return notes
        if self.settings.reference and prompt.reference:
            ask: Ask | None = None if task_verifier(prompt.verifiers) else "final_answer"
            notes.append(note_of(templates, "reference", prompt.reference, ask, checked=ask is None))
        if self.settings.passages and prompt.passages:
            notes.append(note_of(templates, "passages", "\n\n".join(prompt.passages), "facts"))
        if self.settings.process:
            solution = prompt.reference or prompt.answer or ""
            known = {"worked": bool(prompt.reference), "checked": bool(task_verifier(prompt.verifiers))}
            notes.append(note_of(templates, "process", solution, "steps", **known))
        return notes


def _naming(key: str, read: Callable[..., T], *arguments: object) -> T:
    try:
        return read(*arguments)
    except InputError as error:
        raise InputError(f"rubrics.{key}: {error}") from None
