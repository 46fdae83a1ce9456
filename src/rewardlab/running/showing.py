"""A few episodes of a policy, for people to look at."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pickle import PicklingError
from typing import Any
from unittest import mock

import numpy as np
from PIL import Image

from rewardlab.agents.base import Policy
from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.core.secrets import hide_in_message
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.batch import LENGTH, SCORE, Batch
from rewardlab.envs.metered import MeteredProblem
from rewardlab.envs.problem import Problem
from rewardlab.running.evaluation import play_out
from rewardlab.running.workers import CallFailed, WorkerDied, local_processes

MAX_FRAMES = 1_000
FRAMES_A_SECOND = 25


def offscreen() -> Any:
    """While an environment draws its pictures, pygame needs neither a screen nor sound, and says nothing."""
    quiet = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "PYGAME_HIDE_SUPPORT_PROMPT": "1"}
    return mock.patch.dict(os.environ, quiet)


def drawn_apart(draw: Callable[..., bytes | None], *arguments: Any) -> bytes | None:
    """In a process of its own: a renderer that finds no display may abort, and must cost only the picture."""
    with local_processes(1)(1) as (worker,):
        try:
            picture: bytes | None = worker.call(draw, *arguments)
        except (CallFailed, WorkerDied, PicklingError, TypeError) as failure:  # or it cannot be sent
            note(hide_in_message(f"The exploit has no picture, since drawing it failed: {failure.args[0]}"))
            return None
    return picture


def show_episodes(
    problem: Problem, policy: Policy, seed: int, episodes: int, greedy: bool, frames: list[Image.Image]
) -> Iterator[str]:
    """Lines that describe the episodes. Where the environment renders, `frames` gains its pictures."""
    random = None if greedy else generator(seed, Purpose.EVALUATION_ACTIONS)
    name = "score" if isinstance(problem, MeteredProblem) and problem.design.score else "return"
    lines: list[str] = []

    def watch(actions: np.ndarray) -> None:
        try:
            add_frame(frames, batch)
        except InputError as error:
            raise InputError(f"{error} show=0 only scores.") from None
        if line := problem.describe(batch.copies.states[0], actions[0]):
            lines.append(f"  {len(lines) + 1:>4}  {line}")

    with offscreen(), closing(Batch(problem, [seed], 1, Purpose.EVALUATION, render=True)) as batch:
        for number in range(1, episodes + 1):
            batch.active[...], last = True, batch.copies.last_episode[0]
            play_out(batch, policy, random, watch)
            yield f"Episode {number}: {name} {last[SCORE]:g} in {last[LENGTH]:g} steps"
            yield from lines
            lines.clear()


def add_frame(frames: list[Image.Image], batch: Batch) -> None:
    """Of the first copy, if it renders."""
    if len(frames) >= MAX_FRAMES:
        return
    try:
        picture = batch.problem.picture(batch.dynamics, batch.copies.states[0])
    except Exception as error:  # the user's code may raise anything
        raise InputError(f"The environment's render fails: {type(error).__name__}: {error}.") from None
    if picture is not None:
        frames.append(frame_of(picture))


def frame_of(picture: np.ndarray) -> Image.Image:
    """From grey, RGB or RGBA, from 0 to 255 or, as real numbers, from 0 to 1."""
    picture = np.asarray(picture)
    scale = 255 if picture.dtype.kind in "fb" and picture.max() <= 1 else 1
    content = (scale * (picture[..., 0] if picture.shape[2:] == (1,) else picture)).astype(np.uint8)
    frame = Image.fromarray(content).convert("RGB")
    frame.thumbnail((320, 320))
    return frame


def gif_of(frames: list[Image.Image], a_second: int = FRAMES_A_SECOND) -> bytes:
    first, *rest = (frame.quantize(64, Image.Quantize.FASTOCTREE) for frame in frames)
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=rest, duration=1000 // a_second, loop=0)
    return content.getvalue()


def show_in_window(frames: list[Image.Image]) -> None:
    import pygame

    pygame.display.quit()  # the one that drew offscreen
    try:
        screen, clock = pygame.display.set_mode(frames[0].size), pygame.time.Clock()
    except pygame.error as error:
        raise InputError(f"window=true needs a screen: {error}") from None
    for frame in frames:
        if pygame.event.get(pygame.QUIT):
            break
        screen.blit(pygame.image.frombytes(frame.tobytes(), frame.size, "RGB"), (0, 0))
        pygame.display.flip()
        clock.tick(FRAMES_A_SECOND)
    pygame.display.quit()
