"""Where the well-known benchmarks are on the Hugging Face Hub."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rubricmill.core.values import Numbered
from rubricmill.recipe.decontaminate import Preset
from rubricmill.recipe.sources import Columns, Location
from rubricmill.stages.shared.sources import Origin
from rubricmill.stages.shared.sources.hub import HubDataset
from rubricmill.stages.shared.sources.local import LocalFile


@dataclass(frozen=True)
class _Place:
    hub: str
    prompt: str
    split: str | None = None
    config: str | None = None
    choices: str | list[str] | None = None
    file: str | None = None
    """Set where `datasets` cannot load the repository: it has a script, or files of several shapes."""


_GPQA_OPTIONS = ["Correct Answer", "Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3"]

PRESETS: dict[Preset, list[_Place]] = {
    "gsm8k": [_Place("openai/gsm8k", "question", "test", "main")],
    "math-500": [_Place("HuggingFaceH4/MATH-500", "problem", "test")],
    "aime": [
        _Place("HuggingFaceH4/aime_2024", "problem", "train"),
        _Place("math-ai/aime25", "problem", "test"),
    ],
    # The extended set holds the main and the diamond set.
    "gpqa": [_Place("Idavidrein/gpqa", "Question", "train", "gpqa_extended", _GPQA_OPTIONS)],
    "mmlu": [_Place("cais/mmlu", "question", "test", "all", "choices")],
    "mmlu-pro": [_Place("TIGER-Lab/MMLU-Pro", "question", "test", choices="options")],
    "humaneval": [_Place("openai/openai_humaneval", "prompt", "test")],
    "mbpp": [
        _Place("google-research-datasets/mbpp", "text", "test", "full"),
        _Place("google-research-datasets/mbpp", "prompt", "test", "sanitized"),
    ],
    "ifeval": [_Place("google/IFEval", "prompt", "train")],
    "mt-bench": [_Place("HuggingFaceH4/mt_bench_prompts", "prompt", "train")],
    "alpacaeval": [_Place("tatsu-lab/alpaca_eval", "instruction", file="alpaca_eval.json")],
    "arena-hard": [
        _Place("lmarena-ai/arena-hard-auto", "prompt", file=f"data/arena-hard-{version}/question.jsonl")
        for version in ("v0.1", "v2.0")
    ],
    "healthbench": [_Place("openai/healthbench", "prompt", file="2025-05-07-06-14-12_oss_eval.jsonl")],
    "rewardbench": [_Place("allenai/reward-bench", "prompt", "filtered")],
}


@dataclass
class HubFile(HubDataset):
    file: str

    def numbered(self) -> Iterator[Numbered]:
        from huggingface_hub import hf_hub_download

        with self._explained():
            hub, commit = str(self.location.hub), self.version()
            path = hf_hub_download(hub, self.file, repo_type="dataset", revision=commit)
        yield from LocalFile(self.label, self.location, Path(path)).numbered()


def preset_origins(preset: Preset, folder: Path) -> Iterator[Origin]:
    for place in PRESETS[preset]:
        columns = Columns.model_validate({"prompt": place.prompt, "choices": place.choices or False})
        location = Location(hub=place.hub, config=place.config, split=place.split, columns=columns)
        label = ":".join(filter(None, (place.hub, place.config, place.split, place.file)))
        yield (
            HubFile(label, location, folder, place.file)
            if place.file
            else HubDataset(label, location, folder)
        )
