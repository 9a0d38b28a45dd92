"""Checks on language and letter case."""

import threading
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import field_validator

from rubricmill.verifiers.checks.constraint import Constraint

# The detector reads no more than this anyway, and its clean-up of a longer text is slow.
_DETECTED_CHARACTERS = 10_000
_loading = threading.Lock()


@cache
def _profiles() -> dict[str, Path]:
    from langdetect.detector_factory import PROFILES_DIRECTORY

    return {path.name: path for path in sorted(Path(PROFILES_DIRECTORY).iterdir())}


@cache
def _detectors() -> Any:
    """A factory of our own, seeded and loaded in a fixed order; the library's shared one is neither."""
    from langdetect import DetectorFactory

    factory = DetectorFactory()
    factory.load_json_profile([path.read_text(encoding="utf-8") for path in _profiles().values()])
    factory.set_seed(0)
    return factory


def language_of(text: str) -> str | None:
    """The ISO 639-1 code, or None for a text with no letters to go by."""
    from langdetect import LangDetectException

    with _loading:
        detector = _detectors().create()
    # It skips most of a word in capitals, and so takes shouted English for German or Somali.
    detector.append(text[:_DETECTED_CHARACTERS].lower())
    try:
        return str(detector.detect()).partition("-")[0]
    except LangDetectException:
        return None


class Language(Constraint, name="language:response_language"):
    """is written in the language whose ISO 639-1 code is "{language}"."""

    language: str

    @field_validator("language")
    @classmethod
    def _detectable(cls, code: str) -> str:
        known = sorted({name.partition("-")[0] for name in _profiles()})
        code = code.lower().partition("-")[0]
        if code not in known:
            raise ValueError(f"it must be one of {', '.join(known)}")
        return code

    def holds(self, response: str) -> bool:
        return language_of(response) == self.language


class EnglishCapitals(Constraint, name="change_case:english_capital"):
    """is in English, in capital letters only."""

    def holds(self, response: str) -> bool:
        return response.isupper() and _may_be_english(response)


class EnglishLowercase(Constraint, name="change_case:english_lowercase"):
    """is in English, in lowercase letters only."""

    def holds(self, response: str) -> bool:
        return response.islower() and _may_be_english(response)


def _may_be_english(text: str) -> bool:
    """On a few words the detector guesses, so those get the benefit of the doubt."""
    return (text.isascii() and len(text.split(maxsplit=5)) < 5) or language_of(text) == "en"
