"""The commands that publish a model and show it off."""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from ..runtime.bundled import bundled_folder
from ..runtime.output import as_private_as, check_free
from ..runtime.terminal import logger
from .loading import load_codec, quiet_transformers
from .parsing import Commands, add_command, add_model, add_trust, positive


def _port(text: str) -> int:
    if positive(text) > 65535:
        raise ArgumentTypeError(f"must be from 1 to 65535, not {text}")
    return int(text)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, push, "publish a model or a prepared dataset to the Hub")
    parser.add_argument(
        "name", metavar="DIR", help="a model, a prepared dataset, or a bundled model's name"
    )
    parser.add_argument("repo_id", nargs="?", metavar="OWNER/NAME")
    visibility = parser.add_mutually_exclusive_group()
    visibility.add_argument(
        "--public",
        dest="private",
        action="store_const",
        const=False,
        help="let others see a new repository, which is otherwise private",
    )
    visibility.add_argument(
        "--private", action="store_const", const=True, help="refuse a repository that is public"
    )
    add_trust(parser)
    parser.add_argument("--revision", metavar="BRANCH", help="push to this branch, and not to main")
    parser.add_argument(
        "--to-folder", type=Path, metavar="DIR", help="write there instead of uploading"
    )

    parser = add_command(commands, demo, "serve a web page on 127.0.0.1")
    add_model(parser)
    parser.add_argument("--port", type=_port, help="default: the first free one from 7860")


def push(arguments: Namespace) -> None:
    if not arguments.repo_id and not arguments.to_folder:
        raise ValueError("name a Hub repository as OWNER/NAME, or pass --to-folder")
    from ..hub import publish
    from ..lm import checkpoint, loading

    def publication(linked: bool) -> publish.Publication:
        folder = bundled_folder(arguments.name) or Path(arguments.name)
        if loading.is_language_model(folder):
            return checkpoint.find_publication(folder)
        return publish.find_publication(arguments.name, linked, arguments.trust_remote_code)

    quiet_transformers()
    if arguments.to_folder:
        check_free(arguments.to_folder)
        with as_private_as([arguments.name], arguments.to_folder):
            publish.write_published_form(
                publication(linked=False), arguments.to_folder, arguments.repo_id
            )
        logger.info(f"wrote {arguments.to_folder}, and uploaded nothing")
    else:
        destination = publish.Destination(
            arguments.repo_id, arguments.private, revision=arguments.revision
        )
        publish.push(publication(linked=True), destination)


def demo(arguments: Namespace) -> None:
    from ..demo.page import serve

    serve(load_codec(arguments), arguments.port)
