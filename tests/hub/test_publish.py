import json
import re
import shlex
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import DatasetCard, HfApi, ModelCard, constants

from sentcomp import SentComp
from sentcomp.hub import publish
from support.commands import flags, python
from support.paths import ROOT
from support.stand_in_hub import DROP, TOKEN, USER, Repository, StandInHub
from support.text import make_sentences

# Runs before a stranger's code: our package cannot be imported, and no outside host is asked.
STRANGER = """
import sys
sys.modules["sentcomp"] = None
import datasets
datasets.config.USE_PARQUET_EXPORT = False
"""


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = StandInHub()
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    yield server
    server.shutdown()
    server.server_close()


def fresh_client(hub, tmp_path):
    home = tmp_path / "empty-cache"
    places = {"HF_HOME": home, "HF_HUB_CACHE": home / "hub", "HF_DATASETS_CACHE": home / "datasets"}
    return {"HF_ENDPOINT": hub.url, "HF_HUB_DISABLE_XET": "1"} | {
        k: str(v) for k, v in places.items()
    }


def usage_code(repository):
    return "\n".join(
        re.findall(r"```python\n(.*?)```", repository.files["README.md"].decode(), re.S)
    )


def test_a_stranger_runs_the_cards_code_on_what_was_pushed(
    hub, sentcomp, codec, tiny_run, dataset_folder, tmp_path
):
    assert sentcomp("push", "sentcomp-small", "someone/small", "--public").code == 0
    assert sentcomp("push", dataset_folder, "someone/stories").code == 0
    model, dataset = hub.repositories["someone/small"], hub.repositories["datasets/someone/stories"]
    assert dataset.private and not model.private
    texts = ["Put [SEP] after  Zoë.", "It rained."]
    extra = f"""
import json
checkpoint = {str(tiny_run / "checkpoint-12")!r}
tokenizer = AutoTokenizer.from_pretrained(checkpoint, trust_remote_code=True)
ids = tokenizer("a dog", return_tensors="pt")
tiny = AutoModel.from_pretrained(checkpoint, trust_remote_code=True)
print(tiny.decode(tiny.encode(**ids), [4]).shape)
print({{name: len(split) for name, split in splits.items()}})
print(json.dumps(embedder.encode({texts!r}).tolist()))
"""
    script = "\n".join([STRANGER, usage_code(model), usage_code(dataset), extra])
    lines = python("-c", script, env=fresh_client(hub, tmp_path), cwd=tmp_path).stdout.splitlines()
    assert lines[0] == "['The ferry left at six.', 'It rained.']"
    assert lines[-3:-1] == ["torch.Size([1, 4])", "{'train': 1200, 'validation': 150, 'test': 150}"]
    np.testing.assert_allclose(json.loads(lines[-1]), codec.embed(texts), atol=1e-5)
    assert DatasetCard(dataset.files["README.md"].decode()).data.license == "cc0-1.0"


def test_commands_take_hub_ids(hub, sentcomp, tiny_run, dataset_folder, tmp_path):
    small = flags(recipe="sentence", core_size=32, head_size=32, max_steps=2, max_test_sentences=4)
    where = flags(data=dataset_folder, encoder=tiny_run, output_dir=tmp_path / "lm")
    sentcomp("lm", "train", *small, *where, "--push_to_hub", "--hub_model_id", "someone/lm")
    written = sentcomp("lm", "generate", "--model", tmp_path / "lm", "--sentences", 1).out
    sentcomp("push", tiny_run, "someone/tiny")
    sentcomp("push", dataset_folder, "someone/stories")
    rows = "".join(json.dumps({"Content": text}) + "\n" for text in make_sentences(3))
    hub.repositories["datasets/someone/raw"] = Repository(False, {"train.jsonl": rows.encode()})
    script = """if True:
        import datasets
        from sentcomp.cli import main
        datasets.config.USE_PARQUET_EXPORT = False
        main(["split", "someone/raw"])
        main(["evaluate", "someone/stories", "--model", "someone/tiny"])
        main(["lm", "generate", "--model", "someone/lm", "--sentences", "1"])
        main(["split", "someone/absent"])"""
    done = python("-c", script, env=fresh_client(hub, tmp_path), cwd=tmp_path, check=False)
    assert done.stdout.splitlines()[:4] == [*make_sentences(3), "150 sentences"], done.stderr
    assert written and done.stdout.endswith(written)
    assert "nor a Hub dataset" in done.stderr.splitlines()[-1]


@pytest.mark.usefixtures("fresh_onnx_exports")
def test_to_folder_writes_what_push_uploads(hub, sentcomp, tiny_run, tmp_path):
    sentcomp("push", tiny_run, "someone/tiny", "--to-folder", tmp_path / "out")
    assert not hub.repositories
    sentcomp("push", tiny_run, "someone/tiny")
    paths = filter(Path.is_file, (tmp_path / "out").rglob("*"))
    written = {x.relative_to(tmp_path / "out").as_posix(): x.read_bytes() for x in paths}
    assert "onnx/encoder_model.onnx" in written
    assert written == hub.repositories["someone/tiny"].files
    assert "stays private" in sentcomp("push", tiny_run, "someone/tiny", "--public").err


def test_a_push_replaces_a_datasets_shards_all_at_once(hub, sentcomp, dataset_folder, monkeypatch):
    # With Xet this would commit in batches. The stand-in has no Xet, so only the route is tested.
    monkeypatch.delattr(HfApi, "upload_folder")
    old = {"train/00000.arrow": b"old", "train/00001.arrow": b"old", "notes.md": b"mine"}
    repository = hub.repositories["datasets/a/b"] = Repository(True, dict(old))
    hub.faults["/commit/"] = [403]
    sentcomp("push", dataset_folder, "a/b").fails_with("refused")
    assert repository.files == old
    assert sentcomp("push", dataset_folder, "a/b").code == 0 and len(repository.commits) == 1
    assert b"old" not in repository.files.values() and "notes.md" in repository.files


def test_a_bare_name_is_never_pushed_to_its_owners_public_repository(
    hub, sentcomp, tiny_run, tiny_flags, dataset_folder, tmp_path
):
    public = {name: Repository(False) for name in (f"{USER}/diary", f"datasets/{USER}/diary")}
    hub.repositories |= public
    for folder in (tiny_run, dataset_folder):
        sentcomp("push", folder, "diary", "--private").fails_with(f"{USER}/diary", "is public")
    training = (*tiny_flags, "--output_dir", tmp_path / "diary", "--push_to_hub")
    sentcomp("train", *training, "--hub_private_repo", True).fails_with("is public")
    assert not hub.large_files and not any(each.commits for each in public.values())
    assert sentcomp("push", dataset_folder, "new", "--private").code == 0
    assert hub.repositories[f"datasets/{USER}/new"].private


def test_a_model_that_writes_records_loads_from_the_hub_without_torch(hub, tmp_path):
    folder = ROOT / "tests/released/fine-tuned"
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    hub.repositories["someone/records"] = Repository(False, files)
    script = """if True:
        import sys, sentcomp
        print(sentcomp.SentComp.from_pretrained("someone/records").to_bytes("A dog left."))
        assert "torch" not in sys.modules"""
    expected = SentComp.from_pretrained(folder).to_bytes("A dog left.")
    (tmp_path / "someone").mkdir()  # a folder with its owner's name does not hide it
    for offline in ("0", "1"):
        environment = fresh_client(hub, tmp_path) | {"HF_HUB_OFFLINE": offline}
        assert python("-c", script, env=environment, cwd=tmp_path).stdout == f"{expected}\n"


def test_training_pushes_during_and_after_and_leaks_no_token(
    hub, sentcomp, tiny_flags, tmp_path, monkeypatch
):
    monkeypatch.delenv("HF_TOKEN")
    command = ["train", *tiny_flags, "--output_dir", tmp_path / "run"]
    command += ["--push_to_hub", "--hub_model_id", "someone/tiny"]
    sentcomp(*command).fails_with("token")
    sentcomp(*command, "--hub_token", "hf_wrong").fails_with("refused", "401")
    assert not (tmp_path / "run").exists()

    outcome = sentcomp(*command, "--hub_token", TOKEN)
    repository = hub.repositories["someone/tiny"]
    assert repository.private and repository.commits[0] == "Training in progress: checkpoint-4"
    assert (
        repository.files["model.safetensors"] == (tmp_path / "run/model.safetensors").read_bytes()
    )
    assert ModelCard(repository.files["README.md"].decode()).data.eval_results
    assert not any("optimizer" in name or name.startswith("data/") for name in repository.files)
    local = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    for content in (*local, *repository.files.values(), (outcome.out + outcome.err).encode()):
        assert TOKEN.encode() not in content


@pytest.mark.parametrize("fault", [403, 429, 500, DROP])
def test_a_failing_hub_never_costs_the_run(fault, hub, sentcomp, tiny_flags, tiny_run, tmp_path):
    hub.faults["/commit/"] = [fault] * 500
    options = ("--output_dir", tmp_path / "run", "--push_to_hub", "--hub_model_id", "someone/tiny")
    outcome = sentcomp("train", *tiny_flags, *options)
    outcome.fails_with("someone/tiny", "sentcomp push")
    assert "training goes on" in outcome.err and TOKEN not in outcome.err
    hub.faults.clear()
    assert sentcomp("push", tmp_path / "run", "someone/tiny").code == 0
    pushed = hub.repositories["someone/tiny"].files["model.safetensors"]
    assert pushed == (tiny_run / "model.safetensors").read_bytes()


@pytest.mark.parametrize("route", ["/repos/create", "/preupload/", "/large/", "/commit/"])
@pytest.mark.parametrize("fault", [429, 500, DROP])
def test_passing_faults_are_retried(fault, route, hub, sentcomp, dataset_folder):
    hub.faults[route] = [fault] * len(publish._WAITS_BEFORE_RETRY)
    outcome = sentcomp("push", dataset_folder, "someone/stories")
    assert outcome.code == 0 and not hub.faults[route] and TOKEN not in outcome.err
    assert "train/00000.arrow" in hub.repositories["datasets/someone/stories"].files


def test_a_dataset_push_needs_a_token_that_may_write(hub, sentcomp, dataset_folder, monkeypatch):
    hub.faults["/repos/create"] = [403]
    sentcomp("push", dataset_folder, "someone/stories").fails_with("refused", "403")
    monkeypatch.delenv("HF_TOKEN")
    sentcomp("push", dataset_folder, "someone/stories").fails_with("hf auth login")


def test_a_push_that_would_fail_stops_the_run_before_it_trains(hub, sentcomp, tiny_flags, tmp_path):
    options = (*tiny_flags, "--output_dir", tmp_path, "--push_to_hub", "--hub_model_id", "a/b")
    outcome = sentcomp("train", *options, "--model_license", "made-up")
    outcome.fails_with('"license" must be one of mit', "--model_license")
    hub.faults["/preupload/"] = [403]  # a token that can only read
    sentcomp("train", *options).fails_with("refused", "no luck with Bearer ***")
    assert not hub.repositories["a/b"].commits and not list(tmp_path.glob("checkpoint-*"))


def test_the_command_to_retry_is_as_private_as_the_push(hub, sentcomp, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "my run")
    hub.faults["/repos/create"] = [500] * 4
    outcome = sentcomp("push", run, "a/b", "--private", "--revision", "draft")
    _, *words = shlex.split(re.search("`(sentcomp push .*)`", outcome.err)[1])
    assert sentcomp(*words).code == 0 and words[-2:] == ["--revision", "draft"]
    assert hub.repositories["a/b"].private


def test_a_rate_limit_is_waited_out(hub, sentcomp, dataset_folder, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    hub.faults["/repos/create"], hub.fault_headers = [429], {"RateLimit": '"api";r=0;t=240'}
    assert sentcomp("push", dataset_folder, "someone/stories").code == 0
    assert 240 <= max(waits) <= 241
