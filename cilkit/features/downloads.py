"""A checkpoint's files, from Hugging Face or a folder, and what to say when that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError

from cilkit.errors import InputError
from cilkit.settings.backbones import ALIASES, family_of, split_revision


def checkpoint_file(model: str, name: str) -> Path:
    """`model` is a folder or a hub name. A pinned file that was downloaded needs no connection."""
    if Path(model).is_dir():
        return Path(model, name)
    from huggingface_hub import hf_hub_download  # slow to import, and a stored model needs none

    repository, revision = split_revision(model)
    return Path(hf_hub_download(repository, name, revision=revision))


@contextmanager
def explaining_failures(name: str, what: str) -> Iterator[None]:
    """Turn a library's failure to load the backbone `name` into an error that calls it a `what`."""
    checkpoint = ALIASES[name].checkpoint if name in ALIASES else name
    model = family_of(checkpoint).model_name(checkpoint)
    failure = f"Cannot load the {what} {name!r}"
    if model.startswith((".", "/", "~")) and not Path(model).is_dir():  # no hub name starts so
        raise InputError(
            f"{failure}: there is no folder {model}. "
            "Give the whole path of the folder that holds config.json and the weights."
        )
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a bad name, file or network
        cause = first_sentence(error)
        if isinstance(error, UnpicklingError):  # torch's text advises running the file's code
            cause = "its weights file needs code to load, and cilkit runs none"
        remedy = "Check the files in that folder" if Path(model).is_dir() else "Check the name"
        otherwise = f"{cause}. {remedy}, or choose another {what}."
        raise InputError(f"{failure}: {download_failure(model, error) or otherwise}") from error


def first_sentence(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def download_failure(model: str, error: BaseException) -> str | None:
    """The cause and the remedy, if a failed download is behind the error."""
    from huggingface_hub import errors

    chain = [error]  # transformers and timm wrap the hub client's errors in their own
    while earlier := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(earlier)

    def came_from(*kinds: type) -> bool:
        return any(isinstance(link, kinds) for link in chain)

    repository, revision = split_revision(model)
    if came_from(errors.GatedRepoError):
        return (
            f"{repository} is gated. Accept its terms on Hugging Face, then log in with "
            "`hf auth login`."
        )
    if came_from(errors.RevisionNotFoundError):
        return f"{repository} has no revision {revision!r}. Check what follows the @."
    if came_from(errors.RepositoryNotFoundError, errors.HFValidationError):
        return (
            f"there is no folder {model}, and no such model on Hugging Face. Check the name. If "
            "the model is private, log in with `hf auth login`."
        )
    if came_from(errors.RemoteEntryNotFoundError):  # the download worked, and found no such file
        return None
    for link in chain:
        if isinstance(link, errors.HfHubHTTPError):
            return (
                f"Hugging Face answered {link.response.status_code} for {repository}. Try again "
                "later, and check any proxy or token."
            )
    from_http_library = any(type(link).__module__.startswith("http") for link in chain)
    if from_http_library or came_from(errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled):
        return (
            f"{repository} has not been downloaded, and Hugging Face cannot be reached. Check the "
            "connection and HF_HUB_OFFLINE, or copy ~/.cache/huggingface from another machine."
        )
    return None
