"""A small valid call of every public function, constructor and method.

An argument that must be whole is written as an integer, and a real one as a float. Bytes are
written as a bytearray where an array of the same bytes would mean something else.
"""

import numpy as np
from matplotlib.figure import Figure

import fewbits
from stress import catalogue_algebra
from stress.calls import On, each, later, new_path

SEED = np.random.SeedSequence(0)
PATH = later(new_path)
BUDGET = {"epsilon": 1.0, "delta": 2.0**-20}
P, Q = [0.5, 0.25, 0.125, 0.125], [0.25, 0.25, 0.25, 0.25]
MESSAGES = [b"zero", b"one", b"two", b"three", b"four", b"five"]
POINTS, VALUES = [0.0, 0.5, 1.0], [0.25, 1.0, 0.5]
VOTES = [[1, 0, 1], [0, 1, 1], [1, 1, 0]]

urns, tensor, probes = On(fewbits.urns), On(fewbits.tensor), On(fewbits.probe_bandits)
pir, privacy, factorization = On(fewbits.pir), On(fewbits.privacy), On(fewbits.factorization)
gof, kernels, onebit = On(fewbits.gof), On(fewbits.kernel_bandits), On(fewbits.onebit)
minimax, plot = On(fewbits.minimax), On(fewbits.plot)


def urn_calls():
    urn = urns.Polya([2, 1], [[1, 0], [0, 1]], 4).accepting(replacement="negative")
    for model in (urns.Collector(5, distinct=4), urns.Occupancy(6, 4), urns.Birthday(9)):
        yield model
        yield from each(On(model), "mean var std support median")
        yield from (call.accepting(x="nan") for call in each(On(model), "pmf cdf sf", [3.0, 4.0]))
        yield from (call.accepting(q="nan") for call in each(On(model), "ppf isf", [0.25, 0.5]))
        yield On(model).interval(0.5).accepting(confidence="nan")
        yield On(model).rvs((2, 3), rng=SEED)
    for model in (urns.Collector([1.0, 2.0, 4.0], [1, 2, 1]), urns.Collector(6, group=2, urns=2)):
        yield from (model, On(model).mean(), On(model).rvs(3, rng=SEED))
    yield urn
    yield from each(On(urn), "mean var std cov")
    yield On(urn).pmf([[4.0, 3.0]]).accepting(counts="nan")
    yield On(urn).marginal(1)
    yield from (call.accepting(x="nan") for call in each(On(urn), "cdf sf", [3.0, 4.0], 1))
    yield On(urn).ppf(0.5, 1).accepting(q="nan")
    yield On(urn).rvs(3, rng=SEED)


def tensor_calls():
    observed = (2, 3), [[0, 0], [0, 1], [1, 0], [1, 1]], [1.0, 2.0, 4.0, 8.0]
    fit = On(tensor.complete(*observed))
    for loss in ("exact", "squared", "poisson"):
        yield tensor.complete(*observed, loss, tolerance=0.125, max_iterations=99).seen_by(_entries)
        table = [[1.0, 2.0], [4.0, np.nan]]
        yield tensor.fill(table, loss, tolerance=0.125).accepting(table="nan masked")
    yield from each(fit, "predict determined", [[1, 1], [1, 2]])
    yield from each(fit, "to_dense suggest")
    yield tensor.hard_instance((2, 3), 2.0, rng=SEED)
    yield tensor.hitting_time((2, 3, 4), 3, rng=SEED)
    yield tensor.samples_needed((2, 3), 0.125)


def _entries(fit):
    """The report of its accuracy rightly depends on the precision of the values' dtype."""
    return fit.to_dense()


def told_bandit():
    bandit = fewbits.probe_bandits.ProbeBandit(2, ["coarse", "fine"], rng=0)
    bandit.tell([0, 1] * 4, ["coarse"] * 4 + ["fine"] * 4, np.sin(range(8)), id=range(8))
    return bandit


def probe_calls():
    bandit, instance = On(later(told_bandit)), ([1.0, 0.5], [0.5, 2.0])
    simulation = probes.simulate(*instance, 50, 3, times=[5, 20], rng=SEED)
    yield probes.ProbeBandit(3, 2, rng=SEED)
    yield from each(bandit, "ask ask_batch recommend summary to_json")
    yield bandit.tell(1, "fine", 0.5).writing("self")
    yield bandit.tell([0, 1], ["fine", "coarse"], [0.5, 2.0], id="late").writing("self")
    yield On(fewbits.probe_bandits.ProbeBandit).from_json(bandit.to_json())
    yield probes.lower_bound(*instance)
    yield probes.trace(*instance, 20, rng=SEED)
    yield simulation
    yield from each(On(simulation), "confidence_band confidence_interval", 0.75)
    yield plot.regret([simulation], ax=later(new_axes))


PLAN = pir.Plan([4.0, 2.0, 2.0, 1.0, 1.0, 1.0], 2, "conditional", "mix")
SERVER = On(pir.Server(MESSAGES))
HOLDING = pir.Plan(6, 2, "independent"), {0: MESSAGES[0], 3: MESSAGES[3]}, SERVER.manifest()
CLIENT = pir.Client(*HOLDING, one_shot=True, insecure_rng=SEED)


def client_that_asked():
    client = CLIENT.run()
    client.query(4)
    return client


def pir_calls():
    query, manifest = On(CLIENT).query(4), pir.Manifest(SERVER.manifest())
    yield from (PLAN, pir.Plan(6, 2), On(PLAN).bias(1, [0, 3]), On(PLAN).to_bytes())
    yield On(PLAN).draw_held(insecure_rng=SEED)
    yield On(fewbits.pir.Plan).from_bytes(On(PLAN).to_bytes())
    yield from (pir.Server(MESSAGES), pir.Server([[1, 2], [3, 4]]), SERVER.manifest())
    yield from (SERVER.answer(query), SERVER.stream(query, 16))
    yield from (manifest, On(manifest).to_bytes(), On(manifest).length(1))
    yield On(manifest).matches(1, b"one")
    yield from (CLIENT, pir.Client(*HOLDING, PATH), query)
    yield On(later(client_that_asked)).retry()
    yield On(later(client_that_asked)).decode(SERVER.answer(query), 4)
    yield pir.audit([2.0, 1.0, 1.0], 1, "conditional", "partition")
    yield plot.download(pir.Plan(6, 2), [0.0, 1.0], ax=later(new_axes))


def privacy_calls():
    yield privacy.noise_multiplier(**BUDGET)
    yield privacy.noise_multiplier(rho=0.5)
    yield from each(privacy, "delta_of epsilon_of zcdp_epsilon zcdp_rho", 2.0, 0.125)
    yield privacy.rho_of(2.0)
    yield privacy.compose([2.0, 4.0])
    yield privacy.discrete_gaussian((2, 3), insecure_rng=SEED)
    yield privacy.gaussian_release([3.0, 4.0], 1.0, **BUDGET, insecure_rng=SEED)
    yield privacy.gaussian_release(
        {"a": 3.0}, 1.0, rho=0.5, labels=["a", "b"], insecure_rng=SEED
    ).accepting(labels="type")


def factorization_calls():
    workload, identity = [[1.0, 0.0], [1.0, 1.0]], [[1.0, 0.0], [0.0, 1.0]]
    dense = factorization.Factorization(workload, identity, workload=workload)
    structured = each(factorization, "binary_tree toeplitz_root normalized_root", 2)
    structured += [factorization.blt(2, buffers=1), factorization.optimal_prefix(2, tol=2.0**-10)]
    yield factorization.Factorization(workload, identity, "replace", offset=[1.0, 2.0])
    yield factorization.gaussian(workload)
    yield factorization.optimize(workload, tol=2.0**-10)
    for mechanism in (dense, *structured):
        yield mechanism
        yield (
            On(mechanism)
            .release([3, 4], rho=0.5, contribution=2, insecure_rng=SEED)
            .accepting(histogram="negative")
        )
    for mechanism in map(On, (dense, factorization.toeplitz_root(2))):
        yield from (mechanism.to_dense(), mechanism.then([[1.0, 2.0]]), mechanism.std(**BUDGET))
        yield from (mechanism.with_neighbours("replace"), mechanism.repeated_sensitivity(2, 1))
    yield factorization.prefix(3)
    yield factorization.ranges(3, [[0, 2], [1, 3]], from_prefix=True)
    yield factorization.sliding_window(4, 2)
    yield factorization.marginals((2, 3), 1)
    yield plot.prefix_errors([2, 4], ax=later(new_axes))


def counter_calls():
    settings = {"rho": 0.5, "contribution": 1.0, "insecure_rng": SEED}
    plain = factorization.Counter(4, shape=(2,), **settings)
    stored = factorization.Counter(4, strategy=factorization.binary_tree(4, "online"), **settings)
    yield from (plain, stored, factorization.Counter(4, **settings, steps_per_person=2))
    yield On(plain).update([3.0, 4.0], 0).writing("self")
    yield On(plain).extend([[3.0, 4.0], [1.0, 0.0]]).writing("self")
    yield On(stored).update(3.0).writing("self")
    yield from (On(plain).std_at([0, 3]), On(plain).close())
    yield On(fewbits.factorization)(publish_once, PATH)


def publish_once(module, path):
    with module.Counter(2, rho=0.5, path=path, insecure_rng=0) as counter:
        return counter.update(3, step=0)


PROTOCOL = gof.Protocol(4, epsilon=1.0, bits=2, shared_bits=3)
TALLY = On(PROTOCOL).tally([0, 1, 1, 0], [5, 6, 7, 8], seed=3).accepting(ids="negative")


def gof_calls():
    protocol, family = On(PROTOCOL), gof.DomainCompression(4, 2, 2)
    graph, reports = gof.Expander(2, 2), protocol.pack([0, 1, 1], seed=3)
    yield gof.identity_test([3, 1, 0, 2], Q, replicates=19, rng=SEED)
    yield from (PROTOCOL, protocol.draw_seed(rng=SEED))
    yield gof.Protocol(["a", "b"], epsilon=None).accepting(categories="type")
    yield protocol.encode([0, 3], [5, 6], seed=3, insecure_rng=SEED).accepting(ids="negative")
    yield protocol.group_of([5, 6], seed=3).accepting(ids="negative")
    yield from (reports, protocol.unpack(reports, seed=3), protocol.unpack(b"\1", count=3))
    yield protocol.tally(later(bytearray, reports), [5, 6, 7], seed=3).accepting(ids="negative")
    yield from (protocol.channel(0, seed=3), protocol.users_needed(0.25, 0.75, 0.125))
    yield protocol.power(P, Q, 50, trials=4, level=0.125, replicates=19, rng=SEED)
    yield from (protocol.to_bytes(), On(fewbits.gof.Protocol).from_bytes(protocol.to_bytes()))
    yield from (TALLY, On(TALLY).__add__(TALLY), On(TALLY).test(Q, replicates=19, rng=SEED))
    yield from (On(TALLY).to_bytes(), On(fewbits.gof.Tally).from_bytes(On(TALLY).to_bytes()))
    yield gof.Tally(gof.Protocol(2, epsilon=None, shared_bits=0), [[3, 4]], seed=0)
    yield from (family, On(family).map(1), On(family).compress(P, 1), On(family).certify())
    yield On(family).distortion(P, Q, seeds=2, rng=SEED)
    yield On(family).users_needed(P, Q, 0.5, 0.125, amplified_by=graph, rng=SEED)
    yield On(family).hard_alternative(Q, 0.125, starts=1, rng=SEED)
    yield On(On(gof.DomainCompression(4, 8, 2)).certify()).bad_seed_bound(0.5)
    yield from (graph, On(graph).neighbours(1), On(graph).miss_bound(0.5))
    yield gof.random_alternative(Q, 0.125, rng=SEED)
    yield gof.rate(8, 0.25, epsilon=0.5, shared_bits=2)
    yield gof.channel_trace([[0.75, 0.25], [0.25, 0.75]])
    yield gof.channel_rate(8, 0.25, 0.5, shared_bits=2)
    yield plot.users_by_shared_bits(PROTOCOL, 0.25, [0], trials=20, rng=SEED, ax=later(new_axes))


NOISE = {"user_std": 0.125, "noise_std": 0.125}


def asking_agent(model=None):
    terms = model and getattr(fewbits.kernel_bandits, model)(8.0, 0.125, 1.0)
    agent = fewbits.kernel_bandits.DPBE(POINTS, 64, **NOISE, privacy=terms, insecure_rng=0)
    agent.ask()
    return agent


def told_agent():
    agent = asking_agent()
    agent.tell([[0.5], [0.25]])
    return agent


def saved_agent():
    asking_agent().save(path := new_path())
    return path


def shuffler_with_reports(count):
    shuffler = fewbits.kernel_bandits.Shuffler(SHUFFLED, path=new_path())
    for user in range(count):
        shuffler.add(SHUFFLED.report([0.5]), user=user)
    return shuffler


CENTRAL_AGENT = later(asking_agent, "Central")
SHUFFLED = asking_agent("Shuffle").ask()


def kernel_calls():
    agent, local = On(later(asking_agent)), asking_agent("Local").ask()
    simulation = kernels.simulate(POINTS, VALUES, 16, 2, **NOISE, dropout=0.125, rng=SEED)
    for kernel in (kernels.SquaredExponential(0.5), kernels.Matern([0.5], 1.5), kernels.Linear()):
        yield from (kernel, On(kernel).__call__([[0.0], [1.0]], [[0.5]]))
    yield from each(kernels, "Central Local Shuffle", 1.0, 0.125, 1.0, 0.25)
    yield kernels.information_gain([[1.0, 0.5], [0.5, 1.0]], [0.0, 1.0], 4, ridge=0.5)
    yield kernels.DPBE(POINTS, 64, **NOISE, alpha=0.5, norm_bound=2.0, beta=0.125, batch_ratio=2.0)
    yield from (agent.ask(), On(later(told_agent)).recommend(), agent.save(PATH))
    yield agent.tell([[0.5], [0.25]], ["ann", "bob"]).writing("self")
    yield On(CENTRAL_AGENT).tell([[0.5], [0.25]]).writing("self")
    yield agent.abandon(["ann"]).writing("self")
    yield On(fewbits.kernel_bandits.DPBE).load(later(saved_agent))
    yield On(local).report([0.5], kernels.Local(8.0, 0.125, 1.0)).seen_by(len)
    yield On(local).to_bytes()
    yield On(fewbits.kernel_bandits.Phase).from_bytes(local.to_bytes())
    yield kernels.Shuffler(SHUFFLED, path=PATH, earlier=["ann"])
    yield On(later(shuffler_with_reports, 0)).add(SHUFFLED.report([0.5]), user="ann")
    yield On(later(shuffler_with_reports, 2)).finish().seen_by(len)
    yield simulation
    yield kernels.simulate(
        POINTS, VALUES, 8, algorithm="gp-ucb", true_user_std=0.5, true_noise_std=0.5, rng=SEED
    )
    yield from each(plot, "kernel_regret users_and_regret", [simulation], ax=later(new_axes))


def onebit_calls():
    triples = [0, 0, 1, 1], [0, 1, 0, 1], [1, 0, 0, 1]
    model = onebit.fit(VOTES, rank=1, tol=2.0**-6).accepting(observed="nan masked")
    convex = onebit.fit_convex(VOTES, radius=2.0, bound=1.0, tol=2.0**-6)
    cube, packed = onebit.Hypercube((4, 4), 2, 0.25, 0.5), ((4, 4), 4, 1.0, 1.0)
    yield from (model, convex.accepting(observed="nan masked"))
    yield onebit.fit(triples, (2, 3), 1, "probit", 0.5, tol=2.0**-6).accepting(
        observed="nan masked"
    )
    yield from each(On(model), "predict_proba logits logit_std", [0, 2], [1, 1])
    yield from each(On(convex), "predict_proba logits", [0, 2], [1, 1])
    yield from (cube, On(cube).draw(rng=SEED), *each(On(cube), "bayes_risk assouad fano", 8.0))
    yield onebit.lower_bound((4, 4), 1, 1.0, 8.0)
    yield from (onebit.flatness(1.0), onebit.kl_link(0.5, 2.0))
    yield onebit.packing(*packed, rng=SEED)
    yield onebit.check_packing(onebit.packing(*packed, rng=SEED), *packed[1:])


def minimax_calls():
    yield minimax.kl_bernoulli([0.25, 0.5], 0.75)
    yield minimax.kl_gaussian([0.0, 1.0], 1.0, 2.0, 0.5)
    yield from each(minimax, "total_variation_bound bretagnolle_huber", [0.5, 2.0])
    yield from (minimax.le_cam(kl=0.5), minimax.le_cam(total_variation=[0.25, 0.5]))
    yield from (minimax.fano(0.5, 16), minimax.fano([0.5], log_hypotheses=4.0, sharp=True))
    yield from each(minimax, "gilbert_varshamov log_gilbert_varshamov", 16, 4)
    yield minimax.assouad(0.5, [0.25, 0.5])
    yield minimax.gaussian_mean(4, 2, 0.5)


def new_axes():
    return Figure().add_subplot()


def plot_calls():
    yield plot.distribution(urns.Birthday(9), size=20, rng=SEED, ax=later(new_axes))
    # With the draws given, nothing is simulated, so the simulation's options are never read.
    yield plot.distribution(urns.Birthday(9), [2, 3, 3], ax=later(new_axes)).accepting(
        rng="type", executor="type", progress="type"
    )
    yield plot.recovery((2, 3), [4, 6, 9], ax=later(new_axes))
    yield plot.error_curve((4, 4), 1, 1.0, [8.0], [0.5], ax=later(new_axes))


CALLS = [
    *catalogue_algebra.CALLS,
    *urn_calls(),
    *tensor_calls(),
    *probe_calls(),
    *pir_calls(),
    *privacy_calls(),
    *factorization_calls(),
    *counter_calls(),
    *gof_calls(),
    *kernel_calls(),
    *onebit_calls(),
    *minimax_calls(),
    *plot_calls(),
]
# Drawing is slow, and matplotlib is not safe in threads.
COMPUTATIONS = [call for call in CALLS if call.subject is not fewbits.plot]
