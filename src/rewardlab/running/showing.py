"""A few episodes of a policy, for people to look at."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pickle import PicklingError
from typing import Any
from unittest import mock

import numpy as np
from PIL import Image, ImageSequence

from rewardlab.agents.base import Arrays
from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.core.secrets import hide_in_message
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.batch import LENGTH, SCORE, Batch
from rewardlab.envs.metered import metered_in_python
from rewardlab.envs.problem import Problem
from rewardlab.running.evaluation import play_out
from rewardlab.running.workers import CallFailed, WorkerDied, local_processes
from rewardlab.store.job import Job

MAX_FRAMES = 1_000
FRAMES_A_SECOND = 25


def offscreen() -> Any:
    """While an environment draws its pictures, pygame needs neither a screen nor sound, and says nothing."""
    quiet = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "PYGAME_HIDE_SUPPORT_PROMPT": "1"}
    return mock.patch.dict(os.environ, quiet)


def drawn_apart(subject: str, draw: Callable[..., bytes | None], *arguments: Any) -> bytes | None:
    """In a process of its own: a renderer that finds no display may abort, and must cost only the picture."""
    with local_processes(1)(1) as (worker,):
        try:
            picture: bytes | None = worker.call(draw, *arguments)
        except (CallFailed, WorkerDied, PicklingError, TypeError) as failure:  # or it cannot be sent
            note(hide_in_message(f"The {subject} has no picture, since drawing it failed: {failure.args[0]}"))
            return None
    return picture


@dataclass(frozen=True)
class Episodes:
    """Some of a policy's. They are the same each time that they are played."""

    job: Job
    problem: Problem
    arrays: Arrays
    seed: int
    count: int
    purpose: Purpose

    def lines(self) -> Iterator[str]:
        """Each episode's score, and its steps if the environment describes them."""
        name, steps = "score" if self.job.reward_design.score else "return", list[str]()

        def describe(batch: Batch, actions: np.ndarray) -> None:
            if line := batch.problem.describe(batch.copies.states[0], actions[0]):
                steps.append(f"  {len(steps) + 1:>4}  {line}")

        for number, totals in enumerate(self._played(describe, render=False), 1):
            yield f"Episode {number}: {name} {totals[SCORE]:g} in {totals[LENGTH]:g} steps"
            yield from steps
            steps.clear()

    def gif(self, subject: str) -> bytes | None:
        """None unless the environment renders. A note names the `subject` if drawing fails."""
        return drawn_apart(subject, self._draw) if self.count and self.problem.has_pictures() else None

    def _draw(self) -> bytes | None:
        frames: list[Image.Image] = []

        def add_frame(batch: Batch, actions: np.ndarray) -> None:
            if len(frames) < MAX_FRAMES:
                picture = batch.problem.picture(batch.dynamics, batch.copies.states[0])
                if picture is not None:
                    frames.append(frame_of(picture))

        with offscreen():
            for _ in self._played(add_frame, render=True):
                if len(frames) >= MAX_FRAMES:
                    break
        return gif_of(frames) if frames else None

    def _played(self, watch: Callable[[Batch, np.ndarray], None], render: bool) -> Iterator[np.ndarray]:
        """Each episode's totals."""
        job = self.job
        paid, policy = (
            metered_in_python(self.problem, job.reward_design),
            job.policy(self.problem, self.arrays),
        )
        random = None if job.scored_greedily else generator(self.seed, Purpose.EVALUATION_ACTIONS)
        with closing(Batch(paid, [self.seed], 1, self.purpose, render=render)) as batch:
            for _ in range(self.count):
                batch.active[...] = True
                play_out(batch, policy, random, partial(watch, batch))
                yield batch.copies.last_episode[0]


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


def show_in_window(gif: bytes) -> None:
    import pygame

    film = Image.open(io.BytesIO(gif))
    try:
        screen = pygame.display.set_mode(film.size)
    except pygame.error as error:
        raise InputError(f"window=true needs a screen: {error}") from None
    for frame in ImageSequence.Iterator(film):
        if pygame.event.get(pygame.QUIT):
            break
        screen.blit(pygame.image.frombytes(frame.convert("RGB").tobytes(), frame.size, "RGB"), (0, 0))
        pygame.display.flip()
        pygame.time.wait(frame.info["duration"])
    pygame.display.quit()
