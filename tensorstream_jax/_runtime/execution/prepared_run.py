"""One kind of `run`, made ready to be repeated."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Any

import jax

from tensorstream_jax._compiler.tracing.program import lay_out
from tensorstream_jax._compiler.walk.events import result_of
from tensorstream_jax._compiler.walk.values import Output, fill
from tensorstream_jax._core.ahead import Ahead
from tensorstream_jax._core.literals import to_host
from tensorstream_jax._core.registry import Value
from tensorstream_jax._core.support import x64_restored
from tensorstream_jax._runtime.compilation.programs import STAGES_PER_PROGRAM
from tensorstream_jax._runtime.execution.bound_program import BoundProgram
from tensorstream_jax._runtime.execution.failures import RUN_ERRORS, explain
from tensorstream_jax._runtime.execution.randomness import advance
from tensorstream_jax._runtime.execution.staged import StagedRun

_VALUE = attrgetter("value")
_GUARD = jax.transfer_guard_host_to_device


class PreparedRun(BoundProgram):
    """The first run of each feed signature goes stage by stage, and the rest take its fast path."""

    def run(self, fed: Iterable[Any], meanwhile: Callable[[], object] | None = None) -> list[Any]:
        """The fetched values, given one value for each of `feeds`.

        A run that takes the fast path calls `meanwhile` while the devices are at work.
        """
        store, keys = self.store, self.resident_keys
        try:
            feeds, signature = self.convert(fed)
            with store.lock:
                if store.open_check is not None:
                    store.close_check()
                path = self._fast_paths.get(signature) if self._layout is store.layout else None
                if path is None:
                    return self._run_by_stages(feeds, signature, self.may_donate)
                stage, function, cells, written, needs_x64, wears_out = path
                if wears_out is not None and wears_out():
                    return self._run_by_stages(feeds, signature, self.may_donate)
                given = self.placement.past_guard(feeds) if _GUARD.value else feeds
                arguments = lay_out(map(_VALUE, cells), given, self.constants, keys and keys.take())
                if needs_x64:
                    with x64_restored(), jax.enable_x64(True):
                        outputs = function.call(arguments, written)
                else:
                    outputs = function.call(arguments, written)
                if keys is not None:
                    keys.keep(outputs.pop())
                    advance(self.streams)
                if stage.has_checks and meanwhile is not None:
                    verdict = Ahead(map(self._if_failed, outputs[-1:], [feeds], [signature]))
                    store.open_check = verdict.get_ready
                elif stage.has_checks and (again := self._if_failed(outputs[-1], feeds, signature)):
                    return again
            if meanwhile is not None:
                meanwhile()  # Without the lock, as a loader's threads may run the graph too.
                with store.lock:
                    store.close_check()
                if stage.has_checks and (again := next(verdict)):
                    return again
            results = []
            for item in stage.results:
                if type(item) is Output:
                    results.append(self.delivery.computed(outputs[item.position]))
                elif item is None:
                    results.append(None)
                else:
                    results.append(
                        result_of(fill(item, outputs, arguments), self.delivery.computed)
                    )
            return results
        except RUN_ERRORS as error:
            failure = explain(error, self)
        raise failure

    def _if_failed(
        self, failed: Value, feeds: Sequence[Value], signature: Hashable
    ) -> list[Any] | None:
        """Repeat a run whose check has failed, with the outputs that can say why."""
        if not to_host(failed):
            return None
        advance(self.streams, -1)
        return self._run_by_stages(feeds, signature, donate=False)

    def _run_by_stages(
        self, feeds: Sequence[Value], signature: Hashable, donate: bool
    ) -> list[Any]:
        self.prepare(feeds)
        with self.watched(feeds) as facts, x64_restored(), self.program.spec.number_mode():
            run = StagedRun(self, feeds, signature, facts)
            results = run.finish(donate)
        advance(self.streams)
        if run.fast_path is not None and not self.only_initialises:
            if len(self._fast_paths) >= STAGES_PER_PROGRAM:
                self._fast_paths.clear()
            self._fast_paths[signature], stage = run.fast_path, run.fast_path.stage
            # A run that reads nothing back does not wait, and so needs feeds of its own.
            self._copies_feeds |= not (stage.result_count or stage.has_checks)
        return results
