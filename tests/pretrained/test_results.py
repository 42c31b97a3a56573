"""Results say how they were made, and the bundled models still earn theirs.

The test corpus is not in the repository. But a run's results also hold its examples, which are our
own sentences, and its scores on random tokens, which need only the sentences' lengths.
"""

import json
import re
import subprocess

import numpy as np
import pytest

from sentcomp import SentComp
from sentcomp.data_prep.tokenization import ordinary_token_ids
from sentcomp.evaluation.controls import random_like
from sentcomp.evaluation.round_trips import round_trip
from sentcomp.runtime.provenance import current_commit
from support.paths import ROOT

PRETRAINED = ROOT / "sentcomp/pretrained"


@pytest.fixture(scope="module")
def models(codec, base):
    tiny = SentComp.from_pretrained("sentcomp-tiny", device="cpu")
    return {"tiny": tiny, "small": codec, "base": base}


def recorded(size):
    return json.loads((PRETRAINED / f"sentcomp-{size}/results.json").read_text("utf-8"))


def random_sentences(model, lengths, random):
    first, last = model.tokens.tokenize([""])[0]
    shapes = [[first, *[0] * length, last] for length in lengths]
    return random_like(shapes, ordinary_token_ids(model.tokenizer), random)


@pytest.mark.parametrize("size", ["tiny", "small", "base"])
def test_the_docs_read_the_results_that_name_the_bundled_weights(size, models):
    for_docs = json.loads((ROOT / f"results/{size}.json").read_text("utf-8"))
    del for_docs["commit"], for_docs["commit_source"]  # added after the model was released
    assert for_docs == recorded(size)
    assert recorded(size)["model"]["weights"] in models[size].tokens.known_fingerprints


def test_smalls_results_keep_the_fingerprint_of_0_1_and_its_file_is_small(codec):
    assert recorded("small")["model"]["weights"] == codec.tokens.known_fingerprints[-1]
    assert (PRETRAINED / "sentcomp-small/model.safetensors").stat().st_size <= 25_000_000


@pytest.mark.parametrize("size", ["tiny", "small"])
def test_the_same_noise_gives_the_recorded_errors(size, models):
    for example in recorded(size)["examples"]:
        trip = round_trip(models[size], example["text"], example["noise"])
        returned = "".join(piece for piece, _ in trip.spans)
        assert returned == "".join(piece for piece, _ in example["spans"])
        assert trip.wrong_tokens


def test_tiny_earns_its_score_on_random_tokens(models):
    tiny, test, random = models["tiny"], recorded("tiny")["test"], np.random.default_rng(1)
    lengths = np.repeat(
        *([row[key] for row in test["by_length"]] for key in ("length", "sentences"))
    )
    sentences = random_sentences(tiny, np.sort(lengths)[50::100], random)
    fitting = [ids for ids in sentences if len(ids) <= tiny.tokens.limit]
    returned = tiny.tokens.decode(tiny.tokens.encode(fitting)).token_ids
    exact = sum(a == b for a, b in zip(returned, fitting, strict=True)) / len(sentences)
    assert exact == pytest.approx(test["random_tokens"]["exact_match"], abs=0.04)


def test_base_earns_its_sizes_on_the_examples_and_on_random_tokens(base):
    results, random = recorded("base"), np.random.default_rng(1)
    for example in results["examples"]:
        assert len(base.to_bytes(example["text"])) == example["record"]
    texts = base.tokens.detokenize(random_sentences(base, [22] * 100, random))  # the mean length
    ratio = len(b"".join(base.to_bytes(texts, searchable=False))) / len("".join(texts).encode())
    sizes = results["test"]["bytes"]
    assert ratio == pytest.approx(sizes["random_alone"] / sizes["random_utf8"], rel=0.03)


@pytest.mark.parametrize("path", sorted(ROOT.glob("results/*.json")), ids=lambda path: path.name)
def test_a_results_file_records_what_the_docs_promise(path):
    content = json.loads(path.read_text("utf-8"))
    for results in content.values() if path.name == "resources.json" else [content]:
        assert results["command"] and re.fullmatch(r"[0-9a-f]{7,}(-dirty)?", results["commit"])
        for run in results.get("cells", [results]):
            if re.search(r'seconds"|per_second"', json.dumps(run)):
                assert {"hardware", "cpu"} & {*run, *results}
            if "training" in run:
                assert "seed" in run or "seed" in run["settings"]


def test_runs_and_commands_record_their_commit_seed_and_hardware(
    sentcomp, tiny_run, dataset_folder
):
    run = json.loads((tiny_run / "results.json").read_text())
    scoring = ["evaluate", dataset_folder, "--model", tiny_run, "--seed", 3, "--limit", 5]
    scores = json.loads(sentcomp(*scoring, "--json").out)
    counts = json.loads(sentcomp("stats", dataset_folder, "--json").out)
    for results, seed in ((run, 42), (scores, 3), (counts, 0)):
        assert (results["commit"], results["seed"]) == (current_commit(), seed)
        assert results["hardware"]["device"] and results["hardware"]["threads"] >= 1


def test_a_commit_says_whether_the_code_was_edited(tmp_path):
    def git(*arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *author, *arguments], cwd=tmp_path, text=True)

    commit_now = current_commit.__wrapped__
    (tmp_path / "sentcomp").mkdir()
    git("init", "--quiet")
    git("commit", "--allow-empty", "--no-gpg-sign", "-m", "Start")
    (tmp_path / "results.json").write_text("{}")  # as when the results are being written
    commit = git("rev-parse", "--short", "HEAD").strip()
    assert commit_now(tmp_path) == commit
    assert commit_now(tmp_path / "sentcomp") is None  # an install inside a user's own project
    (tmp_path / "sentcomp/new.py").touch()
    assert commit_now(tmp_path) == f"{commit}-dirty"
