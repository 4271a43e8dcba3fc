"""Takes a simulation to its end, writing results and checkpoints on the way."""

import time
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from distfv.errors import InputError, SimulationError
from distfv.io.checkpoint import write_checkpoint
from distfv.io.repack import repack
from distfv.io.results import Recording, Results, Written
from distfv.models.model import Model
from distfv.models.schedules import Every
from distfv.models.stepper import STRIDE
from distfv.runs.claim import Claim
from distfv.runs.progress import Progress
from distfv.runs.stopping import STOPPED, elapsed, signal_received
from distfv.runs.summary import summarise

#: The wall time between checkpoints, unless they are so slow that they would take 5 % of the run.
_CHECKPOINT_SECONDS = 600
_MOST_READINGS_AT_ONCE = 100_000
#: Besides those at frames.
_MOST_LEDGER_ROWS = 200


class Driver:
    """`limit` is the elapsed time by which the program must have ended. Methods are collective.

    `began` is the elapsed time at which the set-up did.
    """

    def __init__(
        self,
        recording: Recording,
        simulation: Model,
        claim: Claim,
        written: Written | None,
        limit: float,
        began: float = 0.0,
    ) -> None:
        self._recording, self._simulation = recording, simulation
        self._folder, self._inputs, self._began = claim.folder, claim.inputs, began
        self._world, self._end, self._limit = simulation.subdomain.world, recording.end, limit
        compiling = simulation.backend.compile_seconds
        self._gauge_times = Every(recording.gauge_interval or self._end / 1000, self._end)
        self._checkpoint_times = Every(recording.checkpoint_interval, self._end)
        self._seconds = {"setup": elapsed() - began - compiling, "compile": compiling}
        self._seconds |= {"stepping": 0.0, "output": 0.0}
        self._first_step, self._checkpointed = simulation.stepper.steps, elapsed()
        # The longest that each thing has taken; for a frame, at first, a guess of 100 MB/s.
        self._longest = {"batch": 0.0, "checkpoint": 0.0}
        self._longest["frame"] = 0.0 if written is None else simulation.grid.box.size * 32 / 1e8
        with self._timing("output"):
            self._results = Results(self._folder, simulation, recording, self._inputs, written)

    def run(self) -> int:
        """Returns the exit status."""
        try:
            self._step()
            is_finished = self._simulation.time >= self._end
            self._finish("finished" if is_finished else "stopped")
        except SimulationError as error:
            self._finish("failed", str(error))
            error.args = (f"{error}. The results so far are in {self._folder.path}",)
            raise
        except InputError as error:  # the disk is full, most likely
            if self._world.is_root:
                self._folder.remove_scratch()
            error.args = (
                f"{error}. Once that is mended, --resume goes on from the last checkpoint",
            )
            raise
        return 0 if is_finished else STOPPED

    def _step(self) -> None:
        """Step until the end, or until a checkpoint at which to stop. It always takes a batch."""
        simulation = self._simulation
        self._write_due()
        simulation.check()
        with Progress(simulation, self._end) as progress:
            while simulation.time < self._end:
                pause = self._checkpoint_times.after(simulation.time)
                with self._timing("stepping", "batch"):
                    simulation.advance(self._results.next_frame, pause)
                self._write_due()
                simulation.check()
                report, save, stop = self._world.anyone(
                    self._world.is_root and progress.is_due,
                    simulation.time >= pause or self._is_checkpoint_overdue(),
                    signal_received() or self._is_time_short(),
                )
                if report or simulation.time >= self._end:
                    progress.show()
                if (save or stop) and simulation.time < self._end:
                    self._checkpoint()
                    if stop:
                        return

    def _is_checkpoint_overdue(self) -> bool:
        wait = max(_CHECKPOINT_SECONDS, 20 * self._longest["checkpoint"])
        return elapsed() - self._checkpointed > wait

    def _is_time_short(self) -> bool:
        """Whether another batch and frame, a checkpoint and the maxima might not fit."""
        longest = self._longest
        closing = max(longest["checkpoint"], 2 * longest["frame"]) + 3 * longest["frame"]
        return elapsed() + 2 * (longest["batch"] + longest["frame"] + closing) > self._limit

    def _checkpoint(self) -> None:
        with self._timing("output", "checkpoint"):
            written = self._results.secure()
            write_checkpoint(self._folder.checkpoint, self._simulation, self._inputs, written)
        self._checkpointed = elapsed()

    def _write_due(self) -> None:
        simulation, results = self._simulation, self._results
        # The step that broke the state is not a result.
        now = simulation.time - simulation.stepper.has_collapsed * simulation.stepper.step
        if places := simulation.readings.places:
            due = range(results.reading_times, bisect_right(self._gauge_times, now))
            with self._timing("output"):
                for first in range(0, len(due), chunk := max(_MOST_READINGS_AT_ONCE // places, 1)):
                    results.write_readings(
                        [self._gauge_times[k] for k in due[first : first + chunk]]
                    )
        # Batches end at the multiples of STRIDE on any machine, so these rows do not depend on it.
        is_booking = simulation.stepper.steps % STRIDE == 0 and now == simulation.time
        is_booking &= now > results.written.booked + self._end / _MOST_LEDGER_ROWS
        if is_booking or now >= results.next_frame:
            with self._timing("output"):
                results.write_ledger()
        if now >= results.next_frame:
            with self._timing("output", "frame"):
                results.write_frames()

    def _finish(self, status: str, message: str | None = None) -> None:
        simulation, path, output = self._simulation, self._folder.path, self._recording
        compress = status == "finished" and bool(output.compress or output.pack)
        with self._timing("output"):
            self._results.finish(compress)
            summary = {"status": status, **({"message": message} if message else {})}
            details = summarise(self._recording, simulation, self._inputs)
        seconds = self._write_summary(summary, details)
        # Only now that the run counts as finished: a resumed one must add to its files.
        if compress:
            with self._timing("output"):
                self._compress(output.pack)
            seconds = self._write_summary(summary, details)
        if status == "stopped":
            print(
                f"stopped at t = {simulation.time:.8g} s with a checkpoint in {path}; "
                "add --resume to go on"
            )
        elif status == "finished":
            updates = simulation.cells * (simulation.stepper.steps - self._first_step)
            rate = updates / seconds["stepping"] / 1e6 if updates else 0
            error = (
                f", volume error {details['volume']['error']:.0e}" if "volume" in details else ""
            )
            print(
                f"finished {self._end:g} s in {simulation.stepper.steps} steps and "
                f"{seconds['total']:.1f} s ({rate:.0f} M cell-steps/s){error}\n"
                f"results are in {path}"
            )

    def _write_summary(
        self, summary: Mapping[str, Any], details: Mapping[str, Any]
    ) -> dict[str, float]:
        seconds = {**self._seconds, "total": elapsed() - self._began}
        with self._world.together():
            if self._world.is_root:
                self._folder.write_summary({**summary, "seconds": seconds, **details})
        return seconds

    def _compress(self, step: float | None) -> None:
        files = [(self._folder.frames(framing.name), step) for framing in self._recording.framings]
        if self._simulation.maps:
            files.append((self._folder.maxima, None))
        with self._world.together():
            for path, each in files[self._world.rank :: self._world.size]:
                repack(path, each)

    @contextmanager
    def _timing(self, phase: str, thing: str | None = None) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
        self._seconds[phase] += seconds
        if thing:
            self._longest[thing] = max(self._longest[thing], seconds)
