import pytest

from autosched import InputError
from autosched.config.config import load_config
from autosched.config.overrides import parse_override

CLEAN = """\
workload:
  einsum: "ik,k->i"
  sizes: {i: 8, k: 4}
  dtype: i32
target: upmem-dimm
space: {factors: pow2}
search:
  sampler: random
"""


@pytest.fixture
def load(tmp_path):
    def load(content, *settings):
        path = tmp_path / "c.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path, dict(map(parse_override, settings)))

    return load


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("  ", "\t").replace(": ", ":\t"),
        CLEAN.upper().replace("IK,K->I", "ik,k->i").replace("I: 8, K", "i: 8, k"),
        CLEAN.replace("i32", "int32").replace("8", "'8'"),
    ],
)
def test_ordinary_variations_read_as_the_clean_file(load, variant, tmp_path):
    assert load(variant).filled_in(tmp_path) == load(CLEAN).filled_in(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("search:", "serach:", "7: serach: unknown key; did you mean 'search'"),
        ("sampler", "samplr", "8: search.samplr: unknown key; did you mean 'sampler'"),
        ("random", "randm", "8: search.sampler: unknown value 'randm'; did you mean 'random'"),
        ("sampler: random", "trials: -1", "8: search.trials: expected greater than or equal to 0"),
        ("sampler: random", "trials: true", "8: search.trials: expected a valid integer"),
        ("i32", "f8", "4: workload.dtype: unknown dtype 'f8'"),
        ("k: 4", "k: 0", "3: workload.sizes.k: expected a whole number from 1"),
        ("k: 4", "j: 4", "3: workload.sizes: sizes has no entry for the index 'k'"),
        ("k: 4", "k: 4, j: 4", "3: workload.sizes: sizes names 'j'"),
        ("k: 4", "i: 4", "3: the key 'i' is given twice"),
        ("dtype: i32", "dtype: i32\n  DTYPE: i8", "5: workload.DTYPE: this key is given twice"),
        ("->i", "->z", "2: workload.einsum: the output index 'z' is in no operand"),
        ("dtype: i32", "file: a.mlir", "1: workload: give exactly one of"),
        ("4}", "4", "4: this is not valid YAML"),
        ("upmem-dimm", "upmem-dim", "5: target: 'upmem-dim' is neither.*did you mean 'upmem-dimm'"),
        ("upmem-dimm", "{base: tiny, dpus: {count: 2}}", "5: target.dpus: .*did you mean 'dpu'"),
        (
            "upmem-dimm",
            "{base: tiny, dpu: {memory: much}}",
            "5: target.dpu.memory: expected a size",
        ),
        (
            "upmem-dimm",
            "{hierarchy: [{name: a, count: 2}]}",
            "5: target.hierarchy: exactly one level",
        ),
        ("upmem-dimm", "c.yaml", "1: workload: unknown key"),
        ("factors: pow2", "units: {task: [1]}", "6: space.units.task: .*did you mean 'tasklet'"),
        ("{factors: pow2}", "[" * 99 + "]" * 99, "6: past the limits"),
        ("{factors: pow2}", "&a [*a]", "6: past the limits"),
    ],
)
def test_errors_name_the_line_the_key_and_the_cause(load, old, new, message):
    with pytest.raises(InputError, match=f"c.yaml:{message}"):
        load(CLEAN.replace(old, new))


def test_an_alias_bomb_is_refused(load):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
    with pytest.raises(InputError, match="aliases expanded"):
        load(bomb)


def test_dotted_keys_change_built_ins(load):
    settings = "target.dpu.scratchpad=128KiB", "target.dpu.dma.max=512", "space.allow=[pad]"
    config = load(CLEAN, *settings, "workload.sizes.i=3")
    dpu = config.target.hierarchy[1]
    assert (config.target.leaves, dpu.scratchpad, dpu.dma.align, dpu.dma.max) == (
        2048,
        1 << 17,
        8,
        512,
    )
    assert (config.space.allow, config.space.factors) == (("pad",), "pow2")
    assert config.workload.sizes == {"i": 3, "k": 4}
    again = load(config.filled_in(config.folder))
    assert (again.target, again.space, again.workload) == (
        config.target,
        config.space,
        config.workload,
    )


def test_paths_are_relative_to_the_file_that_names_them(load, tmp_path):
    (tmp_path / "machines").mkdir()
    (tmp_path / "machines/small.yaml").write_text("base: tiny\ndpu: {count: 2}")
    (tmp_path / "machines/mine.yaml").write_text("base: small.yaml\nrank: {count: 5}")
    config = load(CLEAN.replace("upmem-dimm", "machines/mine.yaml"))
    assert (config.target.counts, config.output) == ((5, 2, 4), tmp_path / "runs/c")


@pytest.mark.parametrize(
    ("workload", "name", "least"),
    [
        ({"transformers": "some/model"}, "context", 0),
        ({"transformers": "some/model"}, "batch", 1),
        ({"file": "model.onnx"}, "past", 0),
        ({"einsum": "i->i"}, "i", 1),
    ],
)
@pytest.mark.parametrize("size", [-1, "many", 1 << 49])
def test_a_wrong_size_is_told_the_least_one(workload, name, least, size):
    config = {"workload": workload | {"sizes": {name: size}}, "target": "upmem-rank"}
    with pytest.raises(InputError, match=rf"sizes\.{name}: .* from {least} to 2\^48, not {size}"):
        load_config(config)
