import pytest

import rewardlab as rl

EXPERIMENT = "# @package _global_\n# café\ndefaults:\n  - override /env: knapsack\nenv:\n  episode_steps: 3\n"


def nested(depth):
    return f"# @package _global_\nenv:\n  items: {'[' * depth}{']' * depth}\n".encode()


def nested_by_aliases(depth):
    return "\n".join(["a0: &a0 [1]", *(f"a{n}: &a{n} [*a{n - 1}]" for n in range(1, depth))]).encode()


@pytest.fixture(params=["folder", "package"])
def audit_with(request, cli, tmp_path, monkeypatch):
    """Users keep their files in a --config-dir, or in a package, as conf/ is in a checkout."""
    name = f"configs_{tmp_path.name}"
    (tmp_path / name / "experiment").mkdir(parents=True)
    (tmp_path / name / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    place = f"--config-dir={name}" if request.param == "folder" else f"hydra.searchpath=[pkg://{name}]"

    def run(content, code=0):
        (tmp_path / name / "experiment" / "mine.yaml").write_bytes(content)
        return cli(f"{place} task=audit experiment=mine", code=code)

    return run


def test_a_byte_order_mark_does_not_hide_the_package_line(audit_with):
    (row,) = audit_with(EXPERIMENT.encode("utf-8-sig")).rows("audit.csv")
    assert len(row["path"].split()) == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(EXPERIMENT.encode("utf-16"), "UTF-8", id="utf-16"),
        pytest.param(EXPERIMENT.encode("cp1252"), "UTF-8", id="cp1252"),
        pytest.param(nested(70), "nested", id="70 deep"),
        pytest.param(nested(300), "nested", id="300 deep"),
        pytest.param(nested(100_000), "nest", id="100000 deep"),
        pytest.param(nested_by_aliases(70), "nested", id="aliases"),
        pytest.param(b"# @package\nseeds: 2", "# @package _global_", id="no package"),
        pytest.param(b"5", "key: value", id="number"),
        pytest.param(b"- 5", "key: value", id="list"),
        pytest.param(b"seeds: [2", "line 1", id="syntax"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(audit_with, content, cause):
    message = audit_with(content, code=2).err
    assert "mine.yaml" in message
    assert cause in message


@pytest.fixture
def lake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine/env").mkdir(parents=True)
    file = tmp_path / "mine/env/lake.yaml"
    file.write_text(
        "# @package _global_\ndefaults:\n  - gym\n  - _self_\n  - override /agent: q_learning\n"
        "env: {id: FrozenLake-v1}\nscore: sum.prob\n"
    )
    return file


def test_a_forgotten_folder_is_pointed_out(cli, lake):
    assert "add --config-dir mine." in cli("env=lake", code=2).err
    with pytest.raises(rl.InputError, match="add config_dir='mine'"):
        rl.configure("env=lake")


@pytest.mark.parametrize("also_dropped", ["", "  - override /agent: q_learning\n"])
def test_a_forgotten_package_line_is_pointed_out(cli, lake, also_dropped):
    lake.write_text(lake.read_text().partition("\n")[2].replace(also_dropped, ""))
    message = cli("--config-dir mine env=lake", code=2).err
    assert "env/lake.yaml needs the first line `# @package _global_`" in message


def test_configure_reads_the_users_files(lake):
    job = rl.configure("env=lake", "seeds=3", config_dir="mine")
    assert (job.env.id, job.agent.name, job.score, job.seeds) == (
        "FrozenLake-v1",
        "q_learning",
        "sum.prob",
        3,
    )
    with pytest.raises(rl.InputError, match="not a folder"):
        rl.configure(config_dir="missing")
    lake.rename(lake.with_name("pendulum.yaml"))
    with pytest.raises(rl.InputError, match="Rename it"):
        rl.configure("env=pendulum", config_dir="mine")


def test_a_path_given_for_a_config_is_told_where_to_go(cli, tmp_path):
    (tmp_path / "repair").mkdir()
    (tmp_path / "repair/bonus.yaml").write_text("terms: {}")
    ran = cli("env=cartpole bonus=repair/bonus.yaml", code=2)
    assert "Copy repair/bonus.yaml to conf/bonus/NAME.yaml" in ran.err
