import fewbits
from growth.building import uniform
from growth.sweep import LINEAR, SQUARE, USUAL_FORMS, Sweep
from stress.calls import Call, On, each

minimax = On(fewbits.minimax)


def elementwise(count: int) -> list[Call]:
    values = uniform(count) / 2
    return [
        minimax.kl_bernoulli(values, 1 - values),
        minimax.kl_gaussian(values, values, 0.3, 1 + values),
        *each(minimax, "total_variation_bound bretagnolle_huber", values),
        minimax.le_cam(kl=values),
        minimax.fano(values, 70),
        minimax.fano(values, 70, sharp=True),
        minimax.assouad(0.3, values),
    ]


SWEEPS = [
    Sweep("values", 3_000, LINEAR, LINEAR, elementwise, f"{USUAL_FORMS} labelled"),
    # A sum of n binomial coefficients, of n bits each.
    Sweep("length", 700, SQUARE, LINEAR, lambda n: minimax.gilbert_varshamov(n, n // 3)),
    Sweep("length", 7_000, LINEAR, LINEAR, lambda n: minimax.log_gilbert_varshamov(n, n // 3)),
    Sweep("dimension", 7_000, LINEAR, LINEAR, lambda n: minimax.gaussian_mean(n, 13)),
]
