import numpy as np
import pytest

from rubricmill.core.errors import InputError
from rubricmill.stages.shared.embeddings import Embedder, embedder
from rubricmill.stages.shared.embeddings.cache import VectorCache
from rubricmill.stages.shared.leaks import LeakFinder
from testbed import leak_examples as ex
from testbed.builds import build_of, write_rows


def rows(*values):
    return np.array([[value, (1 - value**2) ** 0.5, 0, 0] for value in values], np.float16)


def test_writers_that_share_a_folder_see_each_other(tmp_path):
    one, other = VectorCache(tmp_path), VectorCache(tmp_path)
    one.put([1, 2], rows(0.25, 0.5))
    assert other.get([2, 3]).keys() == {2}
    other.put([3], rows(0.75))
    one.put([2**64 - 1], rows(1))
    for cache in (one, other):
        assert {key: row[0] for key, row in cache.get([1, 3, 2**64 - 1]).items()} == {
            1: 0.25,
            3: 0.75,
            2**64 - 1: 1,
        }


@pytest.mark.parametrize("pattern", ["*.keys", "*.vectors"])
def test_a_write_that_was_cut_off_is_a_miss(tmp_path, pattern):
    VectorCache(tmp_path).put([1, 2], rows(0.25, 0.5))
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[:-3])
    assert VectorCache(tmp_path).get([1, 2]).keys() == {1}


@pytest.mark.parametrize("pattern", ["*.keys", "*.vectors"])
@pytest.mark.parametrize("byte", [b"\0", b"\x7d", b"\xff", b"a"])
def test_a_damaged_file_is_a_miss_until_its_vectors_are_stored_again(tmp_path, pattern, byte):
    VectorCache(tmp_path).put([1, 2], rows(0.25, 0.5))
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(byte * path.stat().st_size)
    cache = VectorCache(tmp_path)
    assert cache.get([1, 2]) == {}
    cache.put([1], rows(0.25))
    assert VectorCache(tmp_path).get([1])[1][0] == 0.25


def test_files_under_other_names_are_ignored(tmp_path):
    VectorCache(tmp_path).put([1], rows(0.25))
    for path in list(tmp_path.rglob("*.4.*")):
        path.rename(path.with_name(f"copy{path.suffix}"))
    assert VectorCache(tmp_path).get([1]) == {}


@pytest.mark.integration
def test_a_vector_does_not_depend_on_its_batch_or_on_the_cache(tmp_path):
    texts = [*ex.ITEMS, *ex.CLEAN, *(ex.ORCHARD.replace("48", str(number)) for number in range(10, 40))]
    together = Embedder("english", tmp_path).encode(texts)
    assert np.array_equal(together, np.concatenate([Embedder("english").encode([text]) for text in texts]))
    assert np.array_equal(together, Embedder("english", tmp_path).encode(texts))


@pytest.mark.integration
def test_embeddings_find_what_words_miss_and_a_new_threshold_embeds_nothing(tmp_path, monkeypatch):
    write_rows(
        tmp_path / "items.jsonl",
        [{"question": "Why do veins look blue under the skin although blood is red?"}],
    )
    prompts = [
        {"prompt": "Blood is crimson, so what makes our veins appear bluish?"},
        {"prompt": ex.CLEAN[0]},
    ]

    def reasons(**settings):
        build = build_of(tmp_path, prompts, benchmarks=[{"path": "items.jsonl"}], decontaminate=settings)
        build.run("clean_prompts")
        return build.ledger().sort("source_row")["reason"].to_list()

    assert reasons(semantic=False) == [None, None]
    assert reasons() == ["contaminated", None]
    monkeypatch.delattr(embedder, "load")
    assert reasons(restated_threshold=1) == [None, None]


@pytest.mark.integration
def test_only_a_multilingual_model_judges_other_scripts():
    german = (
        "Marisol pflückt jeden Morgen 48 Aprikosen in ihrem Obstgarten. Sie schenkt 15 davon ihrer Nachbarin "
        "und trocknet den Rest auf Gestellen für je 11 Aprikosen. Wie viele Gestelle füllt sie an 6 Morgen?"
    )
    items = ex.items_of(ex.ITEMS)
    found = LeakFinder(items, embedder=Embedder("multilingual")).find([german, *ex.CLEAN])
    assert found.select("position", "verdict", "item").rows() == [(0, "contaminated", 0)]
    assert LeakFinder(items, embedder=Embedder("english")).find(ex.CLEAN).is_empty()


@pytest.mark.integration
def test_a_model_that_cannot_be_loaded_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="embedding_model"):
        Embedder(str(tmp_path / "absent")).encode(["text"])
