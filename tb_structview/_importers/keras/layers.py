"""One layer as the JSON describes it, whichever version of Keras wrote it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from tb_structview._graph import Shape
from tb_structview._importers.keras import catalog

Json: TypeAlias = dict[str, Any]
Shapes: TypeAlias = Sequence[Shape | None]

_MAX_WRAPPERS = 8  # Each Bidirectional doubles the work.
_KERAS_PACKAGES = frozenset({"keras", "tf_keras", "tensorflow"})
_CLASS_ALIASES = {
    "GroupQueryAttention": "GroupedQueryAttention",
    "SyncBatchNormalization": "BatchNormalization",
    "BatchNormalizationV1": "BatchNormalization",
}


class MalformedError(Exception):
    """The JSON does not describe a model. The message gives the cause."""


# What a rule raises when a config is not as Keras writes it. Its answer is then unknown.
RULE_FAILURES = (
    ArithmeticError,
    AttributeError,
    LookupError,
    MalformedError,
    TypeError,
    ValueError,
)


class Rules(NamedTuple):
    """How to read one file."""

    keras_3: bool = False
    writes_defaults: bool = False  # Calls list arguments that their author did not give.
    respell: bool = True  # False for the graph that is fingerprinted. See `spellings`.
    first_release: bool = False  # See `OpGraph.as_first_released`.


@dataclass(frozen=True, eq=False)
class Layer:
    class_name: str
    name: str
    config: Json
    module: str
    from_keras: bool  # An author's class may have the name of one of Keras' own.
    built_for: tuple[Shape, ...]  # The input shapes that its weights were made for, if recorded.
    shared_id: int | None  # Equal wherever one object appears in several models.
    wrappers: int  # How many layers wrap this one.
    rules: Rules

    @property
    def is_built_in(self) -> bool:
        """Whether it is known what its settings mean."""
        return self.is_operation or self.kind in catalog.BUILT_IN

    @property
    def kind(self) -> str | None:
        """The key into the tables of Keras' own layers."""
        return _CLASS_ALIASES.get(self.class_name, self.class_name) if self.from_keras else None

    @property
    def is_operation(self) -> bool:
        """A function of `keras.ops`, applied to symbolic tensors."""
        return self.from_keras and "ops" in self.module.split(".")

    @property
    def trainable(self) -> bool:
        return self.config.get("trainable") is not False

    @property
    def policy(self) -> str | None:
        """The name of the dtype policy: "float32", "mixed_float16", "int8_from_float32"."""
        policy = self.config.get("dtype")
        if isinstance(policy, dict) and isinstance(settings := policy.get("config"), dict):
            policy = settings.get("name")
            if "mode" in settings:
                policy = f"{settings['mode']}_from_{settings.get('source_name')}"
        return policy if isinstance(policy, str) else None

    @property
    def channel_axis(self) -> int:
        return 1 if self.config.get("data_format") == "channels_first" else -1

    def inner(self, key: str) -> "Layer":
        """The layer or cell that this one wraps."""
        return read_layer(self.config[key], self.rules, self.wrappers + 1)

    def cells(self) -> list["Layer"]:
        return [read_layer(cell, self.rules, self.wrappers + 1) for cell in self.config["cells"]]

    def unwrapped(self) -> "Layer":
        key = catalog.WRAPPED_KEYS.get(self.kind or "", "")
        return self.inner(key).unwrapped() if is_layer(self.config.get(key)) else self


def read_layer(entry: Any, rules: Rules, wrappers: int = 0) -> Layer:
    if wrappers > _MAX_WRAPPERS:
        raise MalformedError(f"a layer lies in more than {_MAX_WRAPPERS} wrappers")
    if not isinstance(entry, dict) or not isinstance(entry.get("class_name"), str):
        raise MalformedError("a layer has no class_name")
    config = entry.get("config", {})
    if isinstance(config, list):  # Sequential, before Keras 2.2.3.
        config = {"layers": config}
    if not isinstance(config, dict):
        raise MalformedError(f"the config of a {entry['class_name']!r} layer is not an object")
    module = str(entry.get("module", "keras"))  # Only recent versions name the module.
    telling_key = catalog.TELLING_KEYS.get(entry["class_name"])
    if "module" not in entry and not rules.first_release and telling_key not in (None, *config):
        module = "unknown"
    shared_id = entry.get("shared_object_id")
    return Layer(
        class_name=entry["class_name"],
        name=str(entry.get("name") or config.get("name") or entry["class_name"].lower()),
        config=config,
        module=module,
        from_keras=module.partition(".")[0] in _KERAS_PACKAGES,
        built_for=_built_for(entry.get("build_config")),
        shared_id=shared_id if isinstance(shared_id, int) else None,
        wrappers=wrappers,
        rules=rules,
    )


def is_layer(value: Any) -> bool:
    """Whether a setting holds a layer, and not some other object."""
    config = value.get("config") if isinstance(value, dict) and "class_name" in value else None
    return isinstance(config, dict) and "trainable" in config


def plain(value: Any) -> Any:
    """Unwraps the tuples that JSON cannot spell."""
    if isinstance(value, dict) and value.get("class_name") in ("__tuple__", "TensorShape"):
        inner = value.get("config", value.get("items"))
        return inner.get("value") if isinstance(inner, dict) else inner
    return value


def read_shape(value: Any) -> Shape | None:
    value = plain(value)
    if not isinstance(value, list | tuple):
        return None
    is_shape = all(size is None or (type(size) is int and size >= 0) for size in value)
    return tuple(value) if is_shape else None


def size_at(shape: Shape | None, axis: int) -> int | None:
    return None if shape is None else shape[axis]


def sizes(value: Any, count: int = 1) -> tuple[int, ...]:
    """A setting that is given either once or for each of `count` axes."""
    value = plain(value)
    values = tuple(value) if isinstance(value, list | tuple) else (value,) * count
    if not all(type(size) is int for size in values):
        raise TypeError("not a list of integers")
    return values


def _built_for(build_config: Any) -> tuple[Shape, ...]:
    if not isinstance(build_config, dict):
        return ()
    recorded = plain(build_config.get("input_shape"))
    if not isinstance(recorded, list) or not recorded:
        return ()
    if (single := read_shape(recorded)) is not None:
        return (single,)
    shapes = [shape for shape in map(read_shape, recorded) if shape is not None]
    return tuple(shapes) if len(shapes) == len(recorded) else ()
