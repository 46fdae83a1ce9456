import shlex

import pytest

from rewardlab.core.secrets import hidden, hide_in_override

GUARDED = "env=gym env.id=tests.quirks:Guarded agent=q_learning seeds=1 steps=20 episodes=1"
SECRETS = {
    "password": "opensesame1",
    "api_key": "opensesame2",
    "api_keys": "[opensesame8,opensesame9]",
    "vendor_key": "sk-opensesame-0123456789",
    "repo": "https://opensesame10@localhost/x",
    "db": "postgres://me:opensesame3@localhost/db",
    "feed": "'https://localhost/x?day=1&access_token=opensesame4'",
    "login": "{user:me,authToken:opensesame5}",
    "token": "${oc.env:TOKEN}",
    "header": "'Bearer ${oc.env:HARMLESS}'",
}
TYPED = {name: shlex.quote(f"env.kwargs.{name}={value}") for name, value in SECRETS.items()}
GIVEN = " ".join(TYPED.values())


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    monkeypatch.setenv("TOKEN", "opensesame6")
    monkeypatch.setenv("HARMLESS", "opensesame7")


def leaks(ran):
    files = [
        path.name for path in ran.folder.rglob("*") if path.is_file() and b"opensesame" in path.read_bytes()
    ]
    return files + [line for line in (ran.out + ran.err).splitlines() if "opensesame" in line]


@pytest.mark.parametrize(
    "more",
    [
        "agent.alpha=0.1,0.2 -m wandb.mode=offline",
        "agent.alpha=interval(0,1) trials=2 hydra.sweeper.check_seeds=1 -m",
        "agent.alpha=0.1,0.2 -m hydra/sweeper=basic",
    ],
)
def test_the_environment_gets_them_and_no_file_does(cli, pictures, more):
    ran = cli(f"{GUARDED} {GIVEN} {more}")
    assert {row["return_mean"] for row in ran.rows()} == {"1"} and not leaks(ran)


def test_an_error_that_quotes_them_is_cleaned(cli):
    ran = cli(f"{GUARDED} {GIVEN} env.kwargs.fail=true", code=1)
    assert "rejected" in ran.err and not leaks(ran)
    ran = cli(f"{GUARDED} {GIVEN} env.eval_kwargs.fail=true", "refused", code=2)
    assert "rejected" in ran.err and not leaks(ran)


def test_resume_and_play_work_given_them_again(cli, monkeypatch):
    folder = cli(f"{GUARDED} {GIVEN}").folder
    pasted = shlex.join(shlex.split((folder / "command.txt").read_text())[3:])
    assert "env.kwargs.password holds a secret" in cli(pasted, code=2).err
    assert "env.kwargs.password holds a secret" in cli(f"task=play checkpoint={folder}", "play", code=2).err

    typed = " ".join(text for text in TYPED.values() if "oc.env" not in text)
    played = cli(f"task=play checkpoint={folder} {typed}", "play")
    assert played.rows()[0]["return_mean"] == "1" and not leaks(played)

    monkeypatch.setenv("TOKEN", "opensesame-renewed")
    assert "not trained again" in cli(f"{GUARDED} {GIVEN}").err
    monkeypatch.setenv("HARMLESS", "another")
    assert "HARMLESS} has changed" in cli(f"{GUARDED} {GIVEN}", code=2).err
    monkeypatch.delenv("TOKEN")
    assert "variable TOKEN" in cli(f"task=play checkpoint={folder} {typed}", "unset", code=2).err


def test_a_swept_url_is_labelled_without_its_password(cli, pictures):
    ran = cli(f"{GUARDED} env.kwargs.db=db://me:opensesame@a,db://me:opensesame@b -m")
    assert [row["env.kwargs.db"] for row in ran.rows()] == ["db://me:***@a", "db://me:***@b"] and not leaks(
        ran
    )
    assert "cannot be swept" in cli(f"{GUARDED} env.kwargs.password=opensesame,b -m", "other", code=2).err


def test_ordinary_arguments_are_kept():
    ordinary = {
        "max_tokens": "5",
        "secret": 7,
        "end_token": "EOS",
        "author": "me",
        "key": "gold",
        "url": "http://localhost:80/a?b=c",
    }
    assert hidden(ordinary) == ordinary
    assert all(hide_in_override(f"{key}={value}") == f"{key}={value}" for key, value in ordinary.items())
    assert (
        hidden({"password": 123456}) == {"password": "***"}
        and hide_in_override("api_key=1234") == "api_key=***"
    )
