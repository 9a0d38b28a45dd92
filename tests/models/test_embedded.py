import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from rubricmill.core.errors import InputError, ModelError, Pending
from rubricmill.models import Models
from rubricmill.models.calls import Request, turns_of
from rubricmill.models.json_schema import schema_of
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


def tiny_model(folder, family="Llama", dtype="float32", **settings):
    """Random weights, saved in `folder` with a real tokenizer."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL)
    sizes = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "vocab_size": len(tokenizer),
    }
    if family != "GPT2":
        sizes |= {"num_key_value_heads": 2, "intermediate_size": 64, "head_dim": 8}
    if family in ("Mistral", "Gemma2", "Gemma3Text"):
        sizes["sliding_window"] = 20
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(
        **sizes, **settings, initializer_range=0.5, eos_token_id=2
    )
    transformers.AutoModelForCausalLM.from_config(config).to(getattr(torch, dtype)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@pytest.fixture
def engine_for(monkeypatch):
    """In float32, where replies can be compared. `passes` gets the number of tokens in each pass."""
    from rubricmill.models.embedded import engine, model

    def load(folder):
        loaded = engine.Engine(model.ChatModel(str(folder)))
        loaded.passes = []
        loaded.model.network.get_input_embeddings().register_forward_pre_hook(
            lambda module, inputs: loaded.passes.append(inputs[0].numel())
        )
        return loaded

    monkeypatch.setattr(model, "has_bfloat16", lambda device: False)
    return load


def submit(engine, text, most, seed=0, schema=None, **sampling):
    request = Request("judge", Model(local="x"), turns_of(text), 0, {"max_tokens": most, **sampling}, schema)
    return engine.submit(request, seed, most + (200 if schema else 0))


def greedy(plain, engine, text, most, **settings):
    import torch

    prompt = torch.tensor([engine.model.encode(turns_of(text), None)])
    output = plain.generate(
        prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=most, do_sample=False, **settings
    )
    return engine.model.tokenizer.decode(output[0, prompt.shape[1] :], skip_special_tokens=True)


@integration
@pytest.mark.parametrize(
    ("family", "dtype"),
    [(family, "float32") for family in ("Llama", "Qwen3", "Mistral", "Gemma2", "Gemma3Text", "GPT2")]
    + [("Llama", "bfloat16"), ("Qwen2", "float16")],
)
def test_batched_chunked_and_shared_decoding_equals_that_of_transformers(tmp_path, engine_for, family, dtype):
    plain, engine = tiny_model(tmp_path, family, dtype), engine_for(tmp_path)
    shared = " ".join(f"rule {number}" for number in range(150))
    asked = [(f"{shared} one", 6), (f"{shared} and two", 3), ("Short.", 9), (f"{shared} one", 6)]
    replies = [submit(engine, text, most, temperature=0) for text, most in asked]
    for (text, most), reply in zip(asked, replies, strict=True):
        assert reply.result()[0].content == greedy(plain, engine, text, most)
    assert sum(engine.passes) < 1.2 * replies[0].result()[1].prompt
    assert max(engine.passes) == 512


@integration
def test_a_seeded_reply_does_not_depend_on_the_rest_of_its_batch(tmp_path, engine_for):
    tiny_model(tmp_path)
    engine, schema = engine_for(tmp_path), Rubric.model_json_schema()
    asked = [("word " * 9 * n, 5 + 20 * n, n, schema if n % 2 else None) for n in range(6)]
    alone = [submit(engine, *each, top_p=0.9).result() for each in asked]
    together = [submit(engine, *each, top_p=0.9) for each in asked]
    assert [reply.result() for reply in together] == alone
    assert len({completion.content for completion, _ in alone}) == 6


@integration
def test_tokens_that_the_grammar_forces_take_no_pass_each(tmp_path, engine_for):
    class Verdicts(BaseModel):
        the_first_of_the_two_criteria: Literal["yes", "no"]
        the_second_of_the_two_criteria: Literal["yes", "no"]

    tiny_model(tmp_path)
    engine = engine_for(tmp_path)
    completion, used = submit(engine, "Grade.", 99, schema=schema_of(Verdicts)).result()
    Verdicts.model_validate_json(completion.content)
    assert len(engine.passes) < used.reply / 3


@integration
def test_the_request_decides_the_sampling_and_the_weights_own_defaults_do_not(tmp_path, engine_for):
    plain = tiny_model(tmp_path)
    (tmp_path / "generation_config.json").write_text('{"do_sample": true, "top_k": 1, "eos_token_id": 2}')
    engine = engine_for(tmp_path)

    def reply(**sampling):
        return submit(engine, "Hello.", 12, **sampling).result()[0].content

    best = greedy(plain, engine, "Hello.", 12)
    assert reply(temperature=1) != best
    assert reply(temperature=1, extra_body={"top_k": 1}) == reply(temperature=1, top_p=1e-6) == best
    penalised = reply(temperature=0, extra_body={"repetition_penalty": 0.2})
    assert penalised == greedy(plain, engine, "Hello.", 12, repetition_penalty=0.2) != best


@integration
def test_a_reply_is_cut_off_where_the_context_ends(tmp_path, engine_for):
    tiny_model(tmp_path, "GPT2", n_positions=70)
    engine = engine_for(tmp_path)
    for reply in [submit(engine, "word " * count, 500) for count in (1, 10, 30)]:
        completion, used = reply.result()
        assert completion.cut_off and used.prompt + used.reply == 70


@integration
@pytest.mark.parametrize(("words", "passes"), [(1500, 1), (1, 3)])
def test_a_cancelled_request_gets_no_further_pass(tmp_path, engine_for, words, passes):
    tiny_model(tmp_path)
    engine, submitted = engine_for(tmp_path), threading.Event()

    def cancel(module, inputs, output):
        if len(engine.passes) == passes:
            submitted.wait()
            reply.cancel()

    engine.model.network.register_forward_hook(cancel)
    reply = submit(engine, "word " * words, 300)
    submitted.set()
    engine._thread.shutdown()
    assert reply.cancelled() and len(engine.passes) == passes


@integration
def test_many_event_loops_share_it(tmp_path):
    tiny_model(tmp_path)
    models = embedded(local=str(tmp_path), max_tokens=4)
    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(lambda n: asyncio.run(models.ask("policy", f"p{n}")), range(8)))
    assert len({reply.text for reply in replies}) == models.usage()[0].calls == 8


@integration
def test_recurrent_layers_and_damaged_weights_are_bad_input(tmp_path):
    tiny_model(tmp_path / "recurrent", "Lfm2", layer_types=["conv", "full_attention"])
    tiny_model(tmp_path / "damaged")
    (tmp_path / "damaged" / "model.safetensors").write_bytes(b"half a download")
    for name, cause in [("recurrent", "recurrent layers"), ("damaged", "cannot run")]:
        models = embedded(local=str(tmp_path / name))
        with pytest.raises(InputError, match=cause):
            result(models, models.ask("policy", "Hello."))
