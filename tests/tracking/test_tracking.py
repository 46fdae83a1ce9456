import gzip
import hashlib
import json
import os
import struct
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from pathlib import Path

import psutil
import pytest
import yaml

import rewardlab as rl
from rewardlab.core.errors import InputError
from rewardlab.running.planned import Snapshot
from rewardlab.store.records import JobRecord, Results, Search, SeedResult, Trial
from rewardlab.tracking import runs
from rewardlab.tracking.settings import Wandb
from rewardlab.tracking.tracker import Tracker
from tests.waiting import assert_all_end, wait_until

ROOT = Path(__file__).parents[2]
KEY = "k" * 40
HEADER = Results("grid", "f00d", "rewardlab -m", None, ["bonus", "agent.lr"], 3, "today", {"numpy": "2"})


def seed(number, value, steps=(10, 20), status="finished"):
    curve = {"steps": list(steps)} | {
        name: [value + s for s in steps] for name in ("return", "return_with_bonus", "episode_length")
    }
    return SeedResult(number, status, steps[-1], {"return_mean": value}, curve)


def job(number, seeds=None):
    return JobRecord(
        number,
        "cell",
        swept={"bonus": number, "agent.lr": 0.1},
        labels={"env": "knapsack", "agent": "ppo", "bonus": str(number)},
        config={"env": {"capacity": 65}, "agent": {"hidden": [64, 64]}},
        seeds=seeds or [seed(0, 1.0), seed(1, 3.0)],
    )


FAILED = job(2, [SeedResult(0, "failed", error="the loss became NaN")])


def track(folder, records, sweep=False, **settings):
    warnings = []
    tracker = Tracker(Wandb(**settings), folder, HEADER, warnings.append)
    for record in records:
        tracker.log_job(record)
    if sweep:
        tracker.log_sweep(replace(HEADER, records=records))
    tracker.close()
    return warnings


def driver(code, *arguments):
    """A process in which `code` sees this module's names."""
    prelude = (
        f"import runpy, sys; sys.path.append({str(ROOT)!r}); globals().update(runpy.run_path({__file__!r}))\n"
    )
    return [sys.executable, "-c", prelude + code, *map(str, arguments)]


def payloads(path):
    """A .wandb file is a LevelDB log: 32 KiB blocks of chunks, each after a 7-byte header."""
    data, at, parts = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (left := -at % 32768) and left < 7:
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        parts += data[at + 7 : at + 7 + length]
        at += 7 + length
        if kind in (1, 4):  # whole, or last
            yield parts
            parts = b""


@dataclass
class OfflineRun:
    folder: Path
    records: dict

    @classmethod
    def read_all(cls, folder):
        from wandb.proto.wandb_internal_pb2 import Record

        runs = []
        for path in sorted(folder.glob("wandb/offline-run-*/*.wandb"), key=lambda path: path.name):
            records = defaultdict(list)
            for record in map(Record.FromString, payloads(path)):
                kind = record.WhichOneof("record_type")
                records[kind].append(getattr(record, kind))
            runs.append(cls(path.parent, records))
        return runs

    @staticmethod
    def values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    @property
    def header(self):
        return self.records["run"][0]

    @property
    def summary(self):
        return self.values(item for record in self.records["summary"] for item in record.update)

    def table(self, name):
        table = json.loads(next(self.folder.glob(f"files/media/table/{name}_*")).read_text())
        return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


def job_of(run_id):
    return run_id.rpartition("-")[0]


class MockServer(ThreadingHTTPServer):
    """As much of the W&B API as a run with tables needs."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), MockHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.behaviour, self.released = "works", threading.Event()
        self.rate_limited = 0  # how many more requests for a run get HTTP 429
        self.deleted = set()  # their ids get HTTP 409 for good
        self.received, self.runs, self.streams = [], defaultdict(dict), defaultdict(list)

    def handle_error(self, request, client_address):
        """Clients hang up when they give up."""

    def ids(self, job):
        """Of its versions, oldest first."""
        return [name for name in list(self.runs) if job_of(name) == job and name not in self.deleted]

    def jobs(self):
        return set(map(job_of, self.runs))

    def rows(self, name):
        files = [message.get("files", {}).get("wandb-history.jsonl", {}) for message in self.streams[name]]
        return [json.loads(line) for file in files for line in file.get("content", [])]

    def graphql(self, query, variables):
        if "query Run(" in query:
            name = variables["name"]
            if name in self.deleted or not (run := self.runs.get(name)):
                return {"project": {"run": None}}
            found = {"id": name, "name": name, "projectId": "1", "state": "finished", "config": run["config"]}
            texts = dict.fromkeys(("description", "notes", "displayName", "group", "jobType", "sweepName"))
            return {"project": {"run": found | texts | {"tags": run.get("tags", []), "summaryMetrics": "{}"}}}
        if "upsertBucket" in query:
            name = variables.get("name") or variables["id"]
            self.runs[name] |= {key: value for key, value in variables.items() if value}
            entity = {"id": "e", "name": self.runs[name].get("entity", "team")}
            project = {"id": "p", "name": self.runs[name].get("project"), "entity": entity}
            return {"upsertBucket": {"bucket": {"id": name, "name": name, "project": project}}}
        if "createRunFiles" in query:
            files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
        if "createArtifact(" in query:
            return {"createArtifact": {"artifact": {"id": "a", "state": "COMMITTED", "artifactSequence": {}}}}
        if "viewer" in query:
            return {"viewer": {"id": "u", "entity": "team", "username": "user", "flags": "{}"}}
        return {"project": None}


class MockHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, answer = self.server, {}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        server.received.append(body)
        if server.rate_limited and b"upsertBucket" in body:
            server.rate_limited -= 1
            self.send_response(429)
            self.send_header("Retry-After", "0")
            self.end_headers()
            return
        is_about_a_run = b"upsertBucket" in body or self.path.endswith("/file_stream")
        if is_about_a_run and any(name in f"{self.path} {body}" for name in server.deleted):
            self.send_response(409)
            self.end_headers()
            return
        if server.behaviour == "hangs":
            server.released.wait()
        elif self.path == "/graphql":
            request = json.loads(body)
            answer = {"data": server.graphql(request["query"], request.get("variables") or {})}
        elif self.path.endswith("/file_stream"):
            server.streams[self.path.split("/")[-2]].append(json.loads(body))
        self.send_response(401 if server.behaviour == "refuses" else 200)
        self.end_headers()
        self.wfile.write(b"{}" if server.behaviour == "refuses" else json.dumps(answer).encode())

    do_PUT = do_GET = do_POST

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    server = MockServer()
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A mock that stands in for W&B, and an empty home, so that no real key or server is met."""
    for name in [name for name in os.environ if name.startswith(("WANDB_", "XDG_", "NETRC"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "home")
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with serving() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        yield server


def write_settings(folder, **settings):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "settings").write_text("[default]\n" + "".join(f"{k} = {v}\n" for k, v in settings.items()))


@pytest.fixture
def private(server, monkeypatch):
    """A second mock. The project's settings name it, and the global settings name `server`."""
    with serving() as private:
        write_settings(".config/wandb", base_url=server.url)
        write_settings("wandb", base_url=private.url)
        monkeypatch.delenv("WANDB_BASE_URL")
        yield private


@pytest.fixture
def folder(tmp_path, server):
    return tmp_path / "結果, one"


def test_offline_sweep_is_a_run_per_job_in_one_group(folder, server, capfd):
    assert track(folder, [job(0), job(1), FAILED], sweep=True) == []

    *jobs, sweep = OfflineRun.read_all(folder)
    assert [run.header.run_group for run in (*jobs, sweep)] == ["f00d"] * 3 + [""]
    assert [run.records["exit"][0].exit_code for run in jobs] == [0, 0, 1]
    config = OfflineRun.values(jobs[1].header.config.update)
    assert (config["bonus"], config["agent"], config["agent/lr"]) == ("1", "ppo", 0.1)
    assert config["job"] == job(1).config
    history = [OfflineRun.values(record.item) for record in jobs[1].records["history"]]
    assert [(p["steps"], p["train/return"]) for p in history if "steps" in p] == [(10, 12), (20, 22)]
    assert jobs[1].summary["eval/return_mean"] == 2
    assert jobs[1].summary["eval_sd/return_mean"] == pytest.approx(2**0.5)
    assert jobs[2].summary["error"] == "seed 0: the loss became NaN"
    assert jobs[1].table("seeds") == job(1).rows()
    assert [row["eval/return_mean"] for row in sweep.table("jobs")] == [2, 2, None]
    assert len(sweep.table("results")) == 5

    assert server.received == []
    assert list(Path.home().iterdir()) == []
    assert capfd.readouterr() == ("", "")


def test_resume_logs_only_what_changed(folder, monkeypatch):
    track(folder, [job(0), job(1, [seed(0, 1.0, status="partial")])])
    (untouched,) = folder.glob("wandb/offline-run-*-f00d-0-*")
    (untouched / "witness").touch()

    assert track(folder, [job(0), job(1)]) == []
    assert [run.summary["status"] for run in OfflineRun.read_all(folder)] == ["finished", "finished"]
    assert (untouched / "witness").exists()

    monkeypatch.setattr(subprocess, "Popen", None)
    assert track(folder, [job(0), job(1)]) == []


def test_offline_runs_sync(folder, server):
    track(folder, [job(0)])
    command = [sys.executable, "-m", "wandb", "sync", *folder.glob("wandb/offline-run-*")]
    subprocess.run(command, check=True, timeout=60, env=os.environ | {"WANDB_ERROR_REPORTING": "false"})
    assert [run["groupName"] for run in server.runs.values()] == ["f00d"]
    assert any(b"createArtifact(" in body for body in server.received)


def test_online_runs_reach_the_server_even_if_logged_offline_before(folder, server):
    track(folder, [job(0)])
    assert track(folder, [job(0), FAILED], mode="online", project="study", entity="team") == []

    assert {job_of(name): run["groupName"] for name, run in server.runs.items()} == {
        "f00d-0": "f00d",
        "f00d-2": "f00d",
    }
    assert json.loads(server.runs[server.ids("f00d-2")[0]]["config"])["bonus"] == {"value": "2"}
    codes = {
        job_of(name): [m["exitcode"] for m in sent if m.get("complete")]
        for name, sent in server.streams.items()
    }
    assert codes == {"f00d-0": [0], "f00d-2": [1]}
    assert "train/return" in json.dumps(server.streams[server.ids("f00d-0")[0]])


def test_runs_go_where_the_projects_settings_say_with_its_key(folder, server, private, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    write_settings("wandb", base_url=private.url, mode="online", project="study", entity="lab", api_key=KEY)
    Path("config-defaults.yaml").write_text("unrelated: {value: 1}")
    Wandb().check()
    assert track(folder, [job(0)]) == []
    assert server.received == []
    (run,) = private.runs.values()
    assert (run["project"], run["entity"]) == ("study", "lab")
    assert "unrelated" not in run["config"]
    assert [path.name for path in Path("wandb").iterdir()] == ["settings"]


def test_each_server_entity_and_project_gets_the_runs_once(folder, server, private, monkeypatch):
    def receivers(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        server.runs.clear()
        private.runs.clear()
        assert track(folder, [job(0)], mode="online") == []
        return [mock for mock in (server, private) if mock.runs]

    assert receivers() == [private]
    assert receivers(WANDB_BASE_URL=server.url) == [server]
    assert receivers(WANDB_BASE_URL=private.url + "/") == []
    assert receivers(WANDB_ENTITY="lab") == [private]
    assert receivers(WANDB_PROJECT="study") == [private]


@pytest.mark.parametrize(("config_dir", "workspace"), [(None, "wandb"), ("~/other", ".wandb")])
def test_settings_are_found_in_the_order_of_wandb_itself(server, monkeypatch, config_dir, workspace):
    write_settings(".config/wandb", mode="online", project="global", entity="global")
    write_settings("other", mode="online", project="other", entity="other")
    write_settings("wandb", project="hidden by .wandb")
    write_settings(workspace, mode="online", project="local", base_url=f"{server.url}/local")
    monkeypatch.setenv("WANDB_MODE", "disabled")
    if config_dir:
        monkeypatch.setenv("WANDB_CONFIG_DIR", config_dir)
    code = "import wandb; s = wandb.setup().settings; print(s.mode, s.project, s.entity, s.base_url)"
    theirs = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert list(astuple(Wandb().destination())) == theirs.stdout.split()


def test_an_override_wins_and_with_no_setting_runs_stay_offline(server, monkeypatch):
    assert astuple(Wandb().destination())[:3] == ("offline", "rewardlab", None)
    for name, value in {"MODE": "online", "PROJECT": "theirs", "ENTITY": "team"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    assert astuple(Wandb().destination())[:3] == ("online", "theirs", "team")
    given = Wandb(mode="offline", project="rewardlab", entity="me")
    assert astuple(given.destination())[:3] == ("offline", "rewardlab", "me")


def test_the_command_line_follows_wandb_mode(cli, server, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.delenv("WANDB_API_KEY")
    defaults = yaml.safe_load((resources.files("rewardlab.conf") / "config.yaml").read_bytes())["wandb"]
    overrides = " ".join(f"wandb.{key}={json.dumps(value)}" for key, value in defaults.items())
    assert "(WANDB_MODE=online) needs a key" in cli(f"env=knapsack steps=100 {overrides}", code=2).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[default]\nmode = sometimes", r"mode = sometimes in .*settings.*offline"),
        ("[default]\nproject = a/b", r"project = a/b in .*settings"),
        ("base_url = http://127.0.0.1", r"settings cannot be read"),
    ],
)
def test_bad_settings_are_refused_by_their_source(server, text, message):
    Path("wandb").mkdir()
    Path("wandb/settings").write_text(text)
    with pytest.raises(InputError, match=message):
        Wandb().check()


@pytest.mark.parametrize(("mode", "sent"), [("offline", set()), ("online", {"f00d-0"})])
def test_a_marker_of_release_0_1_holds_offline_but_names_no_server(folder, server, mode, sent):
    (folder / "wandb").mkdir(parents=True)
    run = runs.of_job(job(0), HEADER) | {"project": "rewardlab", "entity": None}
    digest = hashlib.sha256(json.dumps(run, sort_keys=True).encode()).hexdigest()[:16]
    (folder / f"wandb/logged-{mode}.txt").write_text(f"f00d-0 {digest}\n")
    assert track(folder, [job(0)], mode=mode) == []
    assert (server.jobs(), OfflineRun.read_all(folder)) == (sent, [])


def test_logging_outlasts_a_rate_limit(folder, server):
    server.rate_limited = 4
    assert track(folder, [job(0)], mode="online") == []
    assert (server.rate_limited, server.jobs()) == (0, {"f00d-0"})


@pytest.mark.parametrize("mode", ["offline", "online"])
def test_command_line_and_environment_stay_private(folder, server, monkeypatch, mode):
    monkeypatch.setenv("DATABASE_PASSWORD", "hunter2")
    code = "assert track(Path(sys.argv[1]), [job(0)], mode=sys.argv[2]) == []; print('hunter2')"
    subprocess.run(driver(code, folder, mode, "storage=mysql://me:hunter2@db"), check=True, timeout=60)
    written = b"".join(server.received + [path.read_bytes() for path in folder.rglob("*") if path.is_file()])
    assert b"rewardlab -m" in written
    assert b"hunter2" not in written


def test_a_refused_key_costs_one_warning_and_the_jobs_are_logged_later(folder, server):
    server.behaviour = "refuses"
    (warning,) = track(folder, [job(0), job(1)], mode="online")
    assert warning.startswith("W&B logging stopped")
    assert "no answer" not in warning

    server.behaviour = "works"
    assert track(folder, [job(0), job(1)], mode="online") == []
    assert server.jobs() == {"f00d-0", "f00d-1"}


def test_a_server_that_never_answers_is_not_waited_for(folder, server, monkeypatch):
    server.behaviour = "hangs"
    monkeypatch.setattr("rewardlab.tracking.tracker.PATIENCE", 0.1)
    warnings = []
    with Tracker(Wandb(mode="online"), folder, HEADER, warnings.append) as tracker:
        tracker.log_job(job(0))
        tracker.log_job(job(1))
        wait_until(lambda: server.received)
    (warning,) = warnings
    assert "no answer in 0.1 s" in warning


def test_an_unwritable_folder_costs_one_warning(folder):
    folder.mkdir()
    (folder / "wandb").touch()
    (warning,) = track(folder, [job(0), job(1)], sweep=True)
    assert "wandb" in warning


def test_a_killed_driver_leaves_no_process(folder, server):
    server.behaviour = "hangs"
    process = subprocess.Popen(driver("track(Path(sys.argv[1]), [job(0)], mode='online')", folder))
    wait_until(lambda: server.received or process.poll() is not None)
    assert process.poll() is None
    children = psutil.Process(process.pid).children(recursive=True)
    assert any("wandb-core" in child.name() for child in children)
    process.kill()
    process.wait()
    assert_all_end(children)


def test_online_needs_a_key_and_asks_nobody(server, monkeypatch):
    def check():
        return subprocess.run(driver("Wandb(mode='online').check()"), capture_output=True, text=True)

    passed = check()
    assert (passed.returncode, passed.stdout, passed.stderr) == (0, "", "")
    monkeypatch.delenv("WANDB_API_KEY")
    assert "InputError: Logging to W&B (wandb.mode=online) needs a key" in check().stderr
    assert server.received == []
    assert list(Path.cwd().iterdir()) == []


@pytest.mark.parametrize(("mode", "variable"), [("disabled", "online"), (None, "disabled")])
def test_disabled_imports_and_writes_nothing(folder, monkeypatch, mode, variable):
    monkeypatch.setenv("WANDB_MODE", variable)
    code = (
        f"Wandb(mode={mode!r}).check(); track(Path(sys.argv[1]), [job(0)], sweep=True, mode={mode!r});"
        "assert 'wandb' not in sys.modules"
    )
    subprocess.run(driver(code, folder), check=True)
    assert not folder.exists()


def test_a_project_name_that_wandb_refuses_is_refused_before_training():
    with pytest.raises(InputError, match=r"wandb\.project=a/b"):
        Wandb(project="a/b")


def test_curves_with_gaps_and_early_ends_average_the_seeds_that_span_each_point():
    seeds = [seed(0, 0.0, (10, 20, 30, 40)), seed(1, 100.0, (10, 30)), SeedResult(2, "failed")]
    history = runs.of_job(job(0, seeds), HEADER)["history"]
    assert [point["train/return"] for point in history] == [60, 70, 80, 40]


def training(*steps):
    """Job 0, whose two seeds have come so far. The second has just moved on."""
    seeds = [
        replace(seed(number, value, range(10, last + 1, 10), "partial"), metrics={})
        for number, (value, last) in enumerate(zip((1.0, 3.0), steps, strict=True))
    ]
    return Snapshot(job(0, seeds), seeds[1:])


def test_a_streamed_run_ends_with_the_curves_of_one_logged_whole(folder):
    finished, warnings = job(0, [seed(0, 1.0, (10, 20, 30)), seed(1, 3.0, (10, 20, 30))]), []
    with Tracker(Wandb(), folder, HEADER, warnings.append) as tracker:
        tracker.log_progress(training(20, 10))
        tracker.log_progress(training(20, 30))
        tracker.log_job(finished)
    (run,) = OfflineRun.read_all(folder)
    history = [OfflineRun.values(record.item) for record in run.records["history"]]
    assert [(p.get("train/return"), p.get("live/return")) for p in history[:-1]] == [
        (12, None),
        (None, 13),
        (22, None),
        (None, 33),
        (32, None),
    ]
    assert [p["live/steps"] for p in history if "live/return" in p] == [30, 50]
    assert run.summary["status"] == "finished" and run.records["exit"][0].exit_code == 0 and not warnings


def test_a_run_that_was_left_open_is_logged_again(folder):
    track(folder, [job(0)])
    with Tracker(Wandb(), folder, HEADER, print) as tracker:
        tracker.log_progress(training(10, 10))
    assert OfflineRun.read_all(folder)[0].records["exit"][0].exit_code == 1
    assert track(folder, [job(0)]) == []
    assert [run.summary["status"] for run in OfflineRun.read_all(folder)] == ["finished"]


def curve(server, run_id):
    return [(row["steps"], row["train/return"]) for row in server.rows(run_id) if "train/return" in row]


def test_each_version_of_a_job_has_its_own_rows_and_a_deleted_one_stops_nothing(folder, server):
    assert track(folder, [job(0), job(1)], mode="online") == []
    server.deleted.update(server.ids("f00d-1"))
    grown = [seed(0, 1.0), seed(1, 3.0), seed(2, 8.0)]
    assert track(folder, [job(0, grown), job(1, grown)], mode="online") == []

    (old, new), (after_deletion,) = server.ids("f00d-0"), server.ids("f00d-1")
    assert curve(server, old) == [(10, 12), (20, 22)]
    assert curve(server, new) == curve(server, after_deletion) == [(10, 14), (20, 24)]
    assert [server.runs[name].get("tags") for name in (old, new)] == [["superseded"], None]
    assert [json.loads(server.runs[name]["config"])["version"]["value"] for name in (old, new)] == [1, 2]


def test_a_run_that_is_deleted_while_its_job_trains_is_logged_whole(folder, server):
    warnings = []
    with Tracker(Wandb(mode="online"), folder, HEADER, warnings.append) as tracker:
        tracker.log_progress(training(10, 10))
        wait_until(lambda: server.runs)
        server.deleted.update(server.ids("f00d-0"))
        tracker.log_job(job(0))
    assert (curve(server, *server.ids("f00d-0")), warnings) == ([(10, 12), (20, 22)], [])


@pytest.mark.parametrize("reports", [[], [training(10, 10)]], ids=["other values", "fewer steps"])
def test_a_job_that_is_trained_again_keeps_nothing_of_its_first_attempt(folder, reports):
    value = 1.0 if reports else 5.0
    with Tracker(Wandb(), folder, HEADER, pytest.fail) as tracker:
        for snapshot in [training(20, 20), *reports]:
            tracker.log_progress(snapshot)
        tracker.log_job(job(0, [seed(0, value), seed(1, value + 2)]))
    (run,) = OfflineRun.read_all(folder)
    history = [OfflineRun.values(record.item) for record in run.records["history"]]
    assert [p["train/return"] for p in history if "train/return" in p] == [value + 11, value + 21]
    assert [p["live/steps"] for p in history if "live/steps" in p] == [20] * len(reports)


@pytest.mark.slow
def test_the_server_gets_curves_and_diagnostics_while_a_job_trains(folder, server, monkeypatch, no_reports):
    """Half-way, the job waits until they are there."""
    from rewardlab.running.training import Training  # or each `driver` would load Numba

    monkeypatch.setattr("rewardlab.running.attempt.PROGRESS_SECONDS", 0)
    monkeypatch.setattr("rewardlab.running.attempt.SLICE_SECONDS", 0)
    monkeypatch.setenv("WANDB_X_FILE_STREAM_TRANSMIT_INTERVAL", "0.1")
    so_far, streamed = Training.so_far, []

    def sent():
        return [message for messages in list(server.streams.values()) for message in messages]

    def waiting(self):
        if self.learner.steps > 600 and not streamed:
            wait_until(lambda: "train/score" in json.dumps(sent()))
            streamed.append(sent())
        return so_far(self)

    monkeypatch.setattr(Training, "so_far", waiting)
    agent = rl.PPO(hidden=[4], batch_steps=200, minibatch=100, copies=1)
    ours = rl.Job(env=rl.Pendulum(), agent=agent, seeds=2, steps=1200, episodes=1)
    assert rl.run(ours, out=folder, launcher=rl.this_process, wandb={"mode": "online"}).complete
    for name in ("score", "kl", "clip_fraction", "entropy", "explained_variance", "value_loss"):
        assert f"train/{name}" in json.dumps(streamed)
    assert not any(message.get("complete") for message in streamed[0])
    assert len(server.runs) == 1


def test_a_search_has_a_table_of_trials_with_one_type_in_each_column():
    trials = [Trial(0, "COMPLETE", 1.0, {"hidden": [8]}), Trial(1, "FAIL", None, {"hidden": 4})]
    results = replace(HEADER, search=Search("return_mean", "maximize", 2, [], trials))
    assert runs.of_sweep(results)["tables"]["trials"] == {
        "columns": ["number", "state", "value", "hidden"],
        "data": [[0, "COMPLETE", 1.0, "[8]"], [1, "FAIL", None, "4"]],
    }
