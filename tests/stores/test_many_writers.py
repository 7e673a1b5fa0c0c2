import random

import numpy as np
import pytest
from scipy import stats

from simulation import recorded_times, true_cost, true_loss
from stopgen import Campaign


@pytest.mark.slow
def test_the_promise_holds_for_separate_writers_with_stale_views(tmp_path, monkeypatch):
    """Twelve writers with one seed, each of which sees the store only now and then, as over NFS."""
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    pool, losses, costs = recorded_times("pymoo-pso-rastrigin"), [], []
    for seed in range(15):
        rng = random.Random(seed)
        writers = [Campaign(tmp_path / str(seed), horizon=200, seed=1) for _ in range(12)]
        for link in (writer._coordinator._journal.connection for writer in writers):
            link.receive = lambda insist, real=link.receive, rng=rng: (
                real() if rng.random() < 0.5 else []
            )
        running, caps = [], []
        for number in range(300):
            if len(running) == len(writers):
                running.sort(key=lambda entry: entry[0])
                now, writer, run, time = running.pop(0)
                run.report(min(time, run.cap), solved=time <= run.cap)
            else:
                now, writer = 0, writers[number]
            run, time = writer.start_run(), rng.choice(pool)
            running.append((now + min(time, run.cap), writer, run, time))
            caps.append(run.cap)
        losses.append(true_loss(pool, 200, caps))
        costs.append(true_cost(pool, caps))
    assert sum(loss <= 0.05 for loss in losses) >= stats.binom.ppf(0.01, 15, 0.9)
    assert np.mean(losses) <= 0.04
    assert np.mean(costs) < 0.87 * true_cost(pool, 200)
