"""Lists what Keras stored in an HDF5 file. It runs as a script, in a process of its own.

The parent holds the file. Each line written here is JSON: `[offset, size]` asks for bytes, which
come on standard input, and an object is the result. No array's values are read.
"""

import io
import json
import sys
from typing import Any


class _ParentsFile(io.RawIOBase):
    def __init__(self, size: int) -> None:
        self._size, self._position = size, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = max(0, min(len(buffer), self._size - self._position))
        print(json.dumps([self._position, size]), flush=True)
        buffer[:size] = sys.stdin.buffer.read(size)
        self._position += size
        return size


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _weight_names(attributes: Any) -> list[str]:
    """Keras cuts a long list into weight_names0, weight_names1, and so on."""
    keys = [key for key in attributes if key.startswith("weight_names")]
    keys.sort(key=lambda key: (len(key), key))
    return [_text(name) for key in keys for name in attributes[key]]


def _contents(size: int) -> dict[str, Any]:
    import h5py

    arrays, groups = {}, {}

    def visit(path: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            if item.shape is not None and item.dtype.kind not in "OSU":  # Not a vocabulary.
                arrays[path] = [item.shape, item.dtype.kind not in "iub"]
        elif names := _weight_names(item.attrs):
            groups[path] = names

    with h5py.File(_ParentsFile(size), "r") as file:
        file.visititems(visit)  # It follows no link to another file.
        config = file.attrs.get("model_config")
    return {"config": None if config is None else _text(config), "arrays": arrays, "groups": groups}


if __name__ == "__main__":
    file_size, memory, *sys.path = json.loads(sys.argv[1])
    try:
        import h5py  # noqa: F401
    except Exception:  # A broken install raises more than ImportError.
        print(json.dumps({"lacks_h5py": True}))
    else:
        if sys.platform == "linux":
            import resource

            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        print(json.dumps(_contents(file_size)))
