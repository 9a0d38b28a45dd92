from typing import Literal

import pytest
from pydantic import BaseModel, Field

from rubricmill.core.errors import InputError, ModelError, Pending
from rubricmill.models import Models
from rubricmill.recipe.models import Budget, Model, ModelRoles
from tests.models.clients import outcomes, result

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
integration = pytest.mark.integration


class Criterion(BaseModel):
    text: str = Field(min_length=3, max_length=60)
    kind: Literal["rule", "principle"]


class Rubric(BaseModel):
    criteria: list[Criterion] = Field(min_length=2, max_length=3)
    note: str
    rating: int = Field(ge=1, le=10)


def embedded(folder=None, budget=None, local=SMALL, **settings):
    roles = ModelRoles(default=Model(local=local, **settings))
    return Models(roles, cache=folder and folder / "cache", budget=budget)


@integration
def test_json_is_whole_however_few_tokens_are_allowed():
    models = embedded()
    calls = [models.ask_json("writer", "Grade a haiku.", Rubric, max_tokens=most) for most in (1, 12, 40)]
    assert [type(rubric) for rubric in outcomes(models, *calls)] == [Rubric] * 3
    assert models.usage()[0].calls == 3


@integration
def test_it_answers_and_is_cached_counted_and_capped_like_a_server(tmp_path):
    models = embedded(tmp_path, Budget(calls=1), temperature=0, max_tokens=12)
    first, second = outcomes(
        models, *(models.ask("judge", f"What is the capital of {c}?") for c in ("France", "Peru"))
    )
    assert "Paris" in first.text and not first.cut_off
    assert isinstance(second, Pending)
    assert result(models, models.ask("judge", "What is the capital of France?")) == first
    assert (models.usage()[0].calls, models.usage()[0].dollars) == (1, 0)


@integration
def test_samples_differ_and_each_is_seeded():
    models = embedded(max_tokens=8)
    texts = [result(models, models.ask("policy", "Invent a story.", sample=n)) for n in (0, 1, 2, 1, 1)]
    assert len(set(texts[:3])) == 3
    assert texts[3] == texts[4] and texts[3].cut_off


@integration
def test_a_prompt_longer_than_the_context_costs_only_itself():
    models = embedded(max_tokens=2)
    long, short = outcomes(models, models.ask("policy", "word " * 9000), models.ask("policy", "Hello."))
    assert isinstance(long, ModelError) and "8,192" in str(long)
    assert short.text


@integration
def test_a_folder_that_holds_no_model_is_bad_input(tmp_path):
    models = embedded(local=str(tmp_path))
    with pytest.raises(InputError, match=r"models\.policy: cannot run"):
        result(models, models.ask("policy", "Hello."))


@integration
@pytest.mark.parametrize("family", ["Llama", "Qwen3", "Mistral", "Gemma3Text", "GPT2"])
def test_batched_chunked_and_shared_decoding_equals_that_of_transformers(tmp_path, family):
    import torch
    import transformers

    from rubricmill.models.calls import Request, turns_of
    from rubricmill.models.embedded.engine import Engine
    from rubricmill.models.embedded.network import Network

    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL)
    sizes = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "vocab_size": len(tokenizer),
    }
    if family != "GPT2":
        sizes |= {"num_key_value_heads": 2, "intermediate_size": 64, "head_dim": 8}
    if family in ("Mistral", "Gemma3Text"):
        sizes["sliding_window"] = 20
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(**sizes, initializer_range=0.5, eos_token_id=2)
    plain = transformers.AutoModelForCausalLM.from_config(config).eval()
    plain.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)

    engine = Engine(Network(str(tmp_path), torch.float32))
    shared = " ".join(f"rule {number}" for number in range(150))
    chats = [turns_of(text) for text in (f"{shared} one", f"{shared} and two", "Short.", f"{shared} one")]
    sampling = {"max_tokens": 6, "temperature": 0}
    replies = [engine.submit(Request("judge", Model(local="x"), chat, 0, sampling), 0, 6) for chat in chats]
    for chat, reply in zip(chats, replies, strict=True):
        prompt = torch.tensor([engine.network.encode(chat, None)])
        expected = plain.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=6, do_sample=False
        )
        assert reply.result()[0].content == engine.network.decode(expected[0, prompt.shape[1] :].tolist())
    assert engine.tokens_read < 1.2 * prompt.shape[1]
