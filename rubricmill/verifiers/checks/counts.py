"""Checks on length."""

import re

from pydantic import Field

from rubricmill.verifiers.checks.constraint import Constraint, Count, Relation, Text, compare
from rubricmill.verifiers.checks.units import count_items, count_sentences, count_words


def divided(response: str, divider: str) -> list[str] | None:
    """The parts between dividers, or None if two dividers have nothing between them."""
    parts = [part.strip() for part in response.split(divider)]
    return [part for part in parts if part] if all(parts[1:-1]) else None


class Words(Constraint, name="length_constraints:number_words"):
    """has {relation} {num_words} words."""

    relation: Relation
    num_words: Count

    def holds(self, response: str) -> bool:
        return compare(count_words(response), self.relation, self.num_words)


class Sentences(Constraint, name="length_constraints:number_sentences"):
    """has {relation} {num_sentences} sentences."""

    relation: Relation
    num_sentences: Count

    def holds(self, response: str) -> bool:
        return compare(count_sentences(response), self.relation, self.num_sentences)


class DividedParagraphs(Constraint, name="length_constraints:number_paragraphs"):
    """has exactly {num_paragraphs} paragraphs, with the divider *** between them."""

    num_paragraphs: Count

    def holds(self, response: str) -> bool:
        parts = divided(response, "***")
        return parts is not None and len(parts) == self.num_paragraphs


class ParagraphOpening(Constraint, name="length_constraints:nth_paragraph_first_word"):
    """has exactly {num_paragraphs} paragraphs, and number {nth_paragraph} starts with "{first_word}"."""

    num_paragraphs: Count
    nth_paragraph: int = Field(ge=1)
    first_word: Text

    def holds(self, response: str) -> bool:
        paragraphs = [part for part in response.split("\n\n") if part.strip()]
        if len(paragraphs) != self.num_paragraphs or self.nth_paragraph > len(paragraphs):
            return False
        opening = paragraphs[self.nth_paragraph - 1].split(maxsplit=1)[0].lstrip("'\"")
        return re.split(r"""[.,?!'"]""", opening, maxsplit=1)[0].lower() == self.first_word.strip().lower()


class Characters(Constraint, name="count:characters"):
    """has {relation} {count} characters, spaces included."""

    relation: Relation
    count: Count

    def holds(self, response: str) -> bool:
        return compare(len(response.strip()), self.relation, self.count)


class Lines(Constraint, name="count:lines"):
    """has {relation} {count} lines that are not blank."""

    relation: Relation
    count: Count

    def holds(self, response: str) -> bool:
        return compare(sum(bool(line.strip()) for line in response.splitlines()), self.relation, self.count)


class Items(Constraint, name="count:items"):
    """has {relation} {count} list items, bulleted or numbered."""

    relation: Relation
    count: Count

    def holds(self, response: str) -> bool:
        return compare(count_items(response), self.relation, self.count)


class Paragraphs(Constraint, name="count:paragraphs"):
    """has {relation} {count} paragraphs, with blank lines between them."""

    relation: Relation
    count: Count

    def holds(self, response: str) -> bool:
        paragraphs = re.split(r"\n[ \t\r]*+\n", response)
        return compare(sum(bool(part.strip()) for part in paragraphs), self.relation, self.count)
