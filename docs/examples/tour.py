"""A short tour of fewbits on real bytes. Each stop checks its own result."""

import argparse
import math
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fewbits
from fewbits import factorization, gof, kernel_bandits, onebit, pir, probe_bandits, tensor, urns
from fewbits.erasure import ReedSolomon
from fewbits.gf2 import BitMatrix

DATA_SHARDS, PARITY_SHARDS = 10, 4
STRIPE_BYTES = DATA_SHARDS * 2**20


def timed[Result](work: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """The result, and the seconds that the fastest repeat took."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def require(holds: bool, claim: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {claim}")


def show_build() -> None:
    info = fewbits.build_info()
    print(f"fewbits {info['version']}, tier: {info['simd']}, threads: {info['threads']}")


def lose_and_restore(stripe: bytes, lost: list[int], repeats: int = 1) -> tuple[float, float]:
    """Returns the seconds to encode and the seconds to restore."""
    code = ReedSolomon(data=DATA_SHARDS, parity=PARITY_SHARDS)
    shard_bytes = len(stripe) // DATA_SHARDS + 1
    padded = stripe.ljust(DATA_SHARDS * shard_bytes, b"\0")
    data = np.frombuffer(padded, np.uint8).reshape(DATA_SHARDS, shard_bytes)

    parity, encoding = timed(lambda: code.encode(data), repeats)
    survivors = {i: shard for i, shard in enumerate([*data, *parity]) if i not in lost}
    restored, restoring = timed(lambda: code.reconstruct(survivors), repeats)

    require(restored.tobytes()[: len(stripe)] == stripe, "the restored bytes equal the file's")
    return encoding, restoring


def protect_a_file(path: Path, rng: np.random.Generator) -> None:
    print(f"\nErasure code: {DATA_SHARDS} data and {PARITY_SHARDS} parity shards of {path}")
    lost = sorted(rng.choice(DATA_SHARDS, PARITY_SHARDS, replace=False).tolist())
    # A stripe at a time, so that a file of any size fits in memory.
    with path.open("rb") as file:
        first = file.read(STRIPE_BYTES)
        encoding, restoring = lose_and_restore(first, lost, repeats=5)
        size = len(first)
        while stripe := file.read(STRIPE_BYTES):
            lose_and_restore(stripe, lost)
            size += len(stripe)
    print(f"  dropped shards {lost} and restored all {size:,} bytes, byte for byte")
    for name, seconds in [("encode", encoding), ("restore", restoring)]:
        rate = len(first) / seconds / 1e6
        print(f"  {name} {len(first):,} bytes: {seconds * 1e3:.3f} ms, {rate:,.0f} MB/s")


def solve_a_binary_system(rng: np.random.Generator, unknowns: int = 10_000) -> None:
    # The spare equations leave one chance in 2^64 of a second solution.
    equations = unknowns + 64
    print(f"\nGF(2): {equations:,} random parity equations in {unknowns:,} hidden bits")
    rows = rng.integers(256, size=(equations, unknowns // 8), dtype=np.uint8)
    hidden = rng.integers(2, size=unknowns, dtype=np.uint8)
    parities = np.bitwise_count(rows & np.packbits(hidden, bitorder="little")).sum(axis=1) % 2

    system = BitMatrix.from_packed(rows, unknowns)
    solution, seconds = timed(lambda: system.solve(BitMatrix(parities[:, None])))

    require(np.array_equal(solution.to_numpy()[:, 0], hidden), "the solution is the hidden bits")
    print(f"  recovered every bit in {seconds * 1e3:.0f} ms")


def invert_over_fields(rng: np.random.Generator, n: int = 500) -> None:
    print(f"\nFinite fields: the inverse of a random {n} x {n} matrix")
    for name, order in [("2^16", 2**16), ("2^31-1", 2**31 - 1), ("2^64-59", 2**64 - 59)]:
        field = fewbits.GF(order)
        a = field.Random((n, n), seed=rng)
        inverse, seconds = timed(lambda a=a: np.linalg.inv(a))
        require(np.array_equal(a @ inverse, field.Identity(n)), "the product is the identity")
        print(f"  GF({name}): {seconds * 1e3:.0f} ms")


def collect_coupons(rng: np.random.Generator, types: int = 1000, runs: int = 10_000) -> None:
    print(f"\nUrns: the draws that it takes to see all of {types:,} types")
    for name, weights in [("equal", types), ("Zipf", 1 / np.arange(1, types + 1))]:
        collector = urns.Collector(weights)
        draws, seconds = timed(lambda collector=collector: collector.rvs(runs, rng=rng))
        error = abs(draws.mean() - collector.mean())
        require(error < 5 * collector.std() / runs**0.5, "the simulation has the exact mean")
        print(
            f"  {name}: mean {collector.mean():,.1f}, and {collector.ppf(0.99):,.0f} suffice 99% "
            f"of the time; {runs:,} runs average {draws.mean():,.1f} in {seconds * 1e3:.0f} ms"
        )


def complete_a_tensor(rng: np.random.Generator, shape: tuple[int, ...] = (1000,) * 3) -> None:
    samples = tensor.samples_needed(shape, failure=1e-6)
    print(f"\nRank-1 tensor: {samples:,} random entries of {math.prod(shape):,}")
    factors = [rng.normal(size=length) for length in shape]

    def entries(indices: np.ndarray) -> np.ndarray:
        return math.prod(factor[column] for factor, column in zip(factors, indices.T, strict=True))

    seen, unseen = (rng.integers(shape, size=(count, len(shape))) for count in (samples, 100_000))
    values = entries(seen)
    fit, seconds = timed(lambda: tensor.complete(shape, seen, values))

    error = np.abs(fit.predict(unseen) / entries(unseen) - 1).max()
    require(fit.is_complete and error < 1e-12, "the predictions are the hidden entries")
    print(f"  determined all of them in {seconds * 1e3:.0f} ms, to a relative {error:.0e}")


def choose_action_and_probe(rng: np.random.Generator, horizon: int = 10**6) -> None:
    print(f"\nNoisy probes: 10 actions, 10 instruments and {horizon:,} rounds")
    means, variances = np.linspace(1, 0, 10), np.linspace(2.5, 0.5, 10)
    result, seconds = timed(lambda: probe_bandits.simulate(means, variances, horizon, 100, rng=rng))
    ratio = result.regret.mean() / (result.lower_bound * math.log(horizon))
    bandit = probe_bandits.ProbeBandit(10, 10)
    bandit.tell(*probe_bandits.trace(means, variances, 20_000, rng=rng))

    require(0.7 < ratio < 1, "regret is near the lower bound")
    require(bandit.recommend() == (0, 9), "the best action and the quietest probe are found")
    print(f"  100 runs in {seconds * 1e3:.0f} ms; regret is {ratio:.2f} of the asymptotic bound")


def fetch_privately(path: Path, rng: np.random.Generator) -> None:
    print(f"\nPrivate retrieval: one of 1,000 pieces of {path}, holding 99")
    with path.open("rb") as file:
        start = np.frombuffer(file.read(2**22), np.uint8)
    pieces = [piece.tobytes() for piece in np.array_split(start, 1000)]
    popularity = 1 / np.arange(1, 1001)
    server, plan = pir.Server(pieces), pir.Plan(popularity, held=99, demand="conditional")
    held = {index: pieces[index] for index in plan.draw_held()}
    popularity[list(held)] = 0
    wanted = int(rng.choice(1000, p=popularity / popularity.sum()))

    client = pir.Client(plan, held, server.manifest(), one_shot=True)
    piece = client.decode(server.answer(client.query(wanted)))

    require(piece == pieces[wanted], "the fetched bytes equal the piece")
    print(f"  fetched piece {wanted} by {plan.scheme}, and the server cannot tell which")
    print(f"  mean download: {plan.expected_download:.2f} pieces; the bound is {plan.lower_bound}")


def publish_all_intervals(rng: np.random.Generator, cells: int = 100) -> None:
    workload = factorization.ranges(cells)
    print(f"\nPrivacy: all {len(workload):,} intervals of a histogram, at epsilon 1")
    histogram = rng.poisson(500, cells)
    best, seconds = timed(lambda: factorization.optimize(workload))
    answers = best.release(histogram, epsilon=1, delta=1e-6)
    deviations = best.std(epsilon=1, delta=1e-6)
    errors = np.abs(answers - workload @ histogram)
    require(bool(np.all(errors < 8 * deviations)), "the answers lie within their error bars")
    require(best.certificate.gap <= 1e-6, "no factorization has less error")
    plain = factorization.gaussian(workload).std(epsilon=1, delta=1e-6)
    print(f"  optimal to {best.certificate.gap:.0e} in {seconds * 1e3:.0f} ms")
    print(f"  deviation {deviations.mean():.1f}; noise on each answer has {plain.mean():.1f}")


def publish_a_running_count(rng: np.random.Generator) -> None:
    print("\nPrivate counter: a year of daily visits at epsilon 1, with a restart")
    visits = rng.poisson(40, 365)
    with TemporaryDirectory() as folder:
        with factorization.Counter(365, epsilon=1, delta=1e-6, path=f"{folder}/visits") as counter:
            spring = counter.extend(visits[:100])
        with factorization.Counter(365, epsilon=1, delta=1e-6, path=f"{folder}/visits") as counter:
            year = counter.extend(visits, step=0)
    require(np.array_equal(year[:100], spring), "published days keep their answers")
    worst = np.abs((year - visits.cumsum()) / counter.std).max()
    require(worst < 7, "every total is within its error bar")
    print(f"  {year[-1]:,.0f} +- {counter.std[-1]:.0f} visits; the true total is {visits.sum():,}")


def detect_a_drift(rng: np.random.Generator) -> None:
    print("\nGoodness of fit: a drift among 1,024 symbols, from 2 private bits a user")
    q = np.full(1024, 1 / 1024)
    protocol = gof.Protocol(1024, epsilon=1)
    users = protocol.users_needed(0.25, power=0.999)
    ids, seed = np.arange(users), protocol.draw_seed(rng=rng)

    values = rng.choice(1024, users, p=gof.random_alternative(q, 0.25, rng=rng))
    reports, seconds = timed(lambda: protocol.encode(values, ids, seed=seed))
    verdict = protocol.tally(reports, ids, seed=seed).test(q, rng=rng)

    require(protocol.privacy_ratio < math.e + 1e-15, "a report changes the odds by at most e")
    require(verdict.pvalue <= 0.2, "the drift is detected")
    print(f"  {users:,} users encoded in {seconds * 1e3:.1f} ms; p-value {verdict.pvalue}")


def tune_a_setting_privately(rng: np.random.Generator) -> None:
    print("\nKernel bandit: the best of 9 settings, from biased users behind a shuffler")
    settings = np.linspace(0, 1, 9)
    liking = 1 - 4 * np.abs(settings - 0.625).clip(max=0.5)
    privacy = kernel_bandits.Shuffle(epsilon=8, delta=1e-6, bound=1)
    result = kernel_bandits.simulate(
        settings, liking, 40_000, 10, user_std=0.1, noise_std=0.01, privacy=privacy, rng=rng
    )
    blind = 40_000 * (liking.max() - liking.mean())
    require(bool(result.kept_best.all()), "the best setting survives")
    require(result.regret.mean() < blind / 10, "regret is far below that of blind play")
    users, regret = result.users.mean(), result.regret.mean()
    print(f"  {users:.0f} users; regret {regret:,.0f}, against {blind:,.0f} for blind play")


def predict_votes(rng: np.random.Generator) -> None:
    print("\n1-bit completion: 500 voters and 400 bills, with a fifth of the votes known")
    logits = 2 * rng.normal(size=(500, 3)) @ rng.normal(size=(3, 400))
    votes = rng.logistic(size=logits.shape) < logits
    hidden = rng.random(logits.shape) < 0.8

    model, seconds = timed(lambda: onebit.fit(np.ma.array(votes, mask=hidden)))
    right = ((model.predict_proba() > 0.5) == votes)[hidden].mean()
    ideal = ((logits > 0) == votes)[hidden].mean()

    require(model.effective_rank == 3, "the fit finds the three factors")
    require(right > ideal - 0.03, "it predicts nearly as well as the true logits")
    print(f"  found rank {model.effective_rank} in {seconds * 1e3:.0f} ms, with no tuning")
    print(f"  {right:.1%} of the hidden votes right; the true logits get {ideal:.1%}")


def approach_a_lower_bound(rng: np.random.Generator) -> None:
    side, rank, alpha, samples = 150, 4, 2.0, 10_000
    print(f"\nLower bound: {samples:,} noisy bits of a {side} x {side} matrix")
    bound = onebit.lower_bound((side, side), rank, alpha, samples, method="bayes")
    truth = bound.family.draw(rng=rng)
    labels = rng.logistic(size=truth.shape) < truth
    observed = np.where(rng.random(truth.shape) < samples / truth.size, labels, np.nan)
    model = onebit.fit_convex(observed, radius=alpha * rank**0.5 * side, bound=alpha)
    error = np.mean((model.matrix - truth) ** 2)
    require(model.success, "the duality gap certifies the convex optimum")
    require(bound.value < error < 2.5 * bound.value, "the error is within 2.5x of the bound")
    print(f"  no estimator's expected error is below {bound.value:.3f}")
    print(f"  the convex estimator's is {error:.3f}, with a duality gap of {model.gap:.1g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        default=Path(argparse.__file__),
        help="a file to code and to fetch from; it is only read (default: Python's argparse.py)",
    )
    path = parser.parse_args().file
    rng = np.random.default_rng(0)

    show_build()
    try:
        protect_a_file(path, rng)
        fetch_privately(path, rng)
    except OSError as error:
        parser.error(f"cannot read {path}: {error.strerror}")
    solve_a_binary_system(rng)
    invert_over_fields(rng)
    collect_coupons(rng)
    complete_a_tensor(rng)
    choose_action_and_probe(rng)
    publish_all_intervals(rng)
    publish_a_running_count(rng)
    detect_a_drift(rng)
    tune_a_setting_privately(rng)
    predict_votes(rng)
    approach_a_lower_bound(rng)


if __name__ == "__main__":
    main()
