import gc
import os
import shutil

import pytest
import torch
import yaml
from filelock import FileLock
from transformers import BertConfig, BertModel, BertTokenizer, set_seed

from sentcomp import Index, SentComp, cli
from sentcomp.cli import coding
from sentcomp.codec.tokens import model_fingerprints
from sentcomp.hub import export
from sentcomp.hub.onnx_file import write_onnx_encoder
from sentcomp.runtime.bundled import DEFAULT_MODEL
from sentcomp.training.run import arguments as run_arguments
from support.commands import Outcome, flags
from support.models import TINY_CAUSAL_RECIPE, TINY_RECIPE
from support.text import WORDS, write_documents


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks the million objects that the libraries hold


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Training would take every core for good, and its idle threads would spin in later tests."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run_arguments, "core_count", lambda: 1)
        patch.setenv("OMP_WAIT_POLICY", "PASSIVE")  # for the processes that tests start
        yield


@pytest.fixture(scope="session", autouse=True)
def one_onnx_export_for_each_model(tmp_path_factory):
    """An export takes seconds, so tests that publish the same model share the first one's file."""
    root = tmp_path_factory.getbasetemp()
    exports = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "onnx-exports"
    exports.mkdir(exist_ok=True)

    def export_once(model, folder):
        own = exports / model_fingerprints(model, [model.config.to_json_string()])[0]
        with FileLock(f"{own}.lock"):
            if not (own / "onnx").exists():
                own.mkdir(exist_ok=True)
                write_onnx_encoder(model, own)
        shutil.copytree(own / "onnx", folder / "onnx", dirs_exist_ok=True)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "write_onnx_encoder", export_once)
        yield


@pytest.fixture(scope="session", autouse=True)
def one_load_of_the_default_model():
    """Loading takes seconds, and `encode`, `decode` and `roundtrip` leave a model as it is."""
    load, unpatched, loaded = coding.load_codec, SentComp.from_pretrained, []

    def load_codec(arguments):
        if arguments.model != DEFAULT_MODEL or SentComp.from_pretrained != unpatched:
            return load(arguments)
        if not loaded:
            loaded.append(load(arguments))
        return loaded[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coding, "load_codec", load_codec)
        yield


@pytest.fixture
def fresh_onnx_exports(monkeypatch):
    """For tests of the export itself."""
    monkeypatch.setattr(export, "write_onnx_encoder", write_onnx_encoder)


@pytest.fixture(scope="session", autouse=True)
def private_dataset_cache(tmp_path_factory):
    import datasets

    folder = tmp_path_factory.mktemp("datasets-cache")
    os.environ["HF_DATASETS_CACHE"], datasets.config.HF_DATASETS_CACHE = str(folder), folder
    os.environ["HF_UPDATE_DOWNLOAD_COUNTS"], datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = "0", False


@pytest.fixture
def sentcomp(capfdbinary):
    """Runs the command line in this process."""

    def run(*arguments):
        capfdbinary.readouterr()
        code = 0
        try:
            cli.main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        out, err = capfdbinary.readouterr()
        return Outcome(code, out.decode(errors="replace"), err.decode())

    return run


@pytest.fixture(scope="session")
def tokenizer_folder(tmp_path_factory):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", ",", "[", "]", "sep", *WORDS]
    folder = tmp_path_factory.mktemp("tokenizer")
    BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def dataset_folder(tmp_path_factory, tokenizer_folder):
    folder = tmp_path_factory.mktemp("dataset")
    source = write_documents(folder / "stories-00.jsonl", documents=60, sentences_each=25)
    options = flags(out=folder / "prepared", tokenizer=tokenizer_folder, license="cc0-1.0")
    cli.main(["prepare", str(source), *options])
    return folder / "prepared"


@pytest.fixture(scope="session")
def tiny_flags(tmp_path_factory, dataset_folder):
    """The fast recipe turned down, on the tiny dataset."""
    path = tmp_path_factory.mktemp("recipe") / "tiny.yaml"
    path.write_text(yaml.safe_dump(TINY_RECIPE))
    return flags(recipe=path, data=dataset_folder)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, tiny_flags):
    folder = tmp_path_factory.mktemp("runs") / "tiny"
    cli.main(["train", *tiny_flags, "--output_dir", str(folder)])
    return folder


@pytest.fixture(scope="session")
def tiny_teacher(tmp_path_factory, tokenizer_folder):
    """A random BERT, which sentence-transformers pools by the mean."""
    folder = shutil.copytree(tokenizer_folder, tmp_path_factory.mktemp("teacher") / "bert")
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 48}
    set_seed(0)
    config = BertConfig(vocab_size=len(WORDS) + 10, num_hidden_layers=2, **sizes)
    config.initializer_range = 0.2  # so that its layers matter
    BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def causal_flags(tmp_path_factory, dataset_folder, tiny_teacher):
    """The base recipe turned down, on the tiny dataset."""
    path = tmp_path_factory.mktemp("recipe") / "causal.yaml"
    path.write_text(yaml.safe_dump(TINY_CAUSAL_RECIPE))
    return flags(recipe=path, data=dataset_folder, teacher=tiny_teacher)


@pytest.fixture(scope="session")
def causal_run(tmp_path_factory, causal_flags):
    folder = tmp_path_factory.mktemp("runs") / "causal"
    cli.main(["train", *causal_flags, "--output_dir", str(folder)])
    return folder


@pytest.fixture(scope="session")
def tiny_base(causal_run):
    return SentComp.from_pretrained(causal_run, device="cpu")


@pytest.fixture(scope="session")
def codec():
    return SentComp.from_pretrained(device="cpu")


@pytest.fixture(scope="session")
def base():
    return SentComp.from_pretrained("sentcomp-base", device="cpu")


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """The bundled model as `sentcomp push` would upload it."""
    folder = tmp_path_factory.mktemp("published") / "sentcomp-small"
    cli.main(["push", "sentcomp-small", "--to-folder", str(folder)])
    return folder


@pytest.fixture
def index(tiny_base, tmp_path):
    with Index(tmp_path / "a.index", tiny_base) as opened:
        yield opened


@pytest.fixture
def run(sentcomp, tiny_base, tmp_path, monkeypatch):
    """A command on the index that the `index` fixture opens, or on the one `at` another path."""
    monkeypatch.setattr(SentComp, "from_pretrained", lambda *_, **__: tiny_base)  # saves loading
    monkeypatch.setattr("sentcomp.index.store.model.find_stored", lambda *_: tiny_base)

    def command(name, *arguments, at=tmp_path / "a.index"):
        return sentcomp(name, *(["--out", at] if name == "index" else [at]), *arguments)

    return command


@pytest.fixture
def coded(tiny_base, monkeypatch):
    """The texts whose signs have been worked out since it was last cleared."""
    texts, codec = [], tiny_base.records
    signs = codec.signs
    monkeypatch.setattr(codec, "signs", lambda own, **how: texts.extend(own) or signs(own, **how))
    return texts
