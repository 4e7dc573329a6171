"""External data: the tensors that an ONNX model keeps in other files."""

from collections.abc import Iterator
from os.path import normpath, realpath
from pathlib import Path, PurePath
from typing import Any

import onnx

from autosched.errors import InputError, cause
from autosched.formatting import printable


def external_files(path: Path, model: onnx.ModelProto) -> list[Path]:
    """Return the data files of the model that was read from `path`, by the names that it uses."""
    return sorted({_file_of(path, tensor) for tensor in _external_tensors(model)})


def load_external_data(path: Path, model: onnx.ModelProto) -> None:
    """Read each external tensor into the model. onnx's own loader refuses every link."""
    for tensor in _external_tensors(model):
        file, entries = _file_of(path, tensor), _entries(tensor)
        try:
            size, offset = file.stat().st_size, int(entries.get("offset", 0))
            length = int(entries.get("length", 0)) or size - offset
            if not 0 <= offset <= offset + length <= size:
                raise ValueError(f"it has {size:,} bytes, which do not hold '{tensor.name}'")
            with file.open("rb") as stream:
                stream.seek(offset)
                tensor.raw_data = stream.read(length)
        except (OSError, ValueError) as error:
            raise _unreadable(path, tensor, cause(error)) from None
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]


def messages_in(message: Any) -> Iterator[Any]:
    """Yield a protobuf message, and those in it at any depth."""
    yield message
    if not isinstance(message, onnx.TensorProto):  # Listing its fields would copy its data.
        for field, value in message.ListFields():
            if field.message_type is not None:
                for inner in [value] if hasattr(value, "DESCRIPTOR") else value:
                    yield from messages_in(inner)


def _external_tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    messages = (x for holder in (model.graph, *model.functions) for x in messages_in(holder))
    tensors = (x for x in messages if isinstance(x, onnx.TensorProto))
    return [tensor for tensor in tensors if tensor.data_location == onnx.TensorProto.EXTERNAL]


def _entries(tensor: onnx.TensorProto) -> dict[str, str]:
    return {entry.key: str(entry.value) for entry in tensor.external_data}


def _file_of(path: Path, tensor: onnx.TensorProto) -> Path:
    """A model must not read the user's other files.

    So its data lies in its own folder or, where the model is a link, in the folder of the link's
    target. onnxruntime has the same rule, and the Hugging Face cache keeps to it.
    """
    location = PurePath(normpath(_entries(tensor).get("location", "")))
    if location.anchor or ".." in location.parts:
        raise _unreadable(path, tensor, "it is outside the model's folder")
    file = path.parent / location
    if not file.is_file():
        raise _unreadable(path, tensor, "there is no such file")
    target, folders = Path(realpath(file)), (path.parent.resolve(), path.resolve().parent)
    if not any(map(target.is_relative_to, folders)):
        reason = f"it is a link to {target}, outside the model's folder; copy it into that folder"
        raise _unreadable(path, tensor, reason)
    return file


def _unreadable(path: Path, tensor: onnx.TensorProto, reason: str) -> InputError:
    location = _entries(tensor).get("location", "")
    return InputError(printable(f"{path}: cannot read its external data '{location}': {reason}"))
