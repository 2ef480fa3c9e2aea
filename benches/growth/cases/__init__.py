"""A table of sweeps for each system. A sweep states the growth that its job needs."""

SYSTEMS = ["fields", "gf2", "erasure", "urns", "tensor", "probe_bandits", "pir", "privacy"]
SYSTEMS += ["factorization", "gof", "kernel_bandits", "onebit", "minimax", "plot"]

# These take a few numbers that set no amount of work, or a size that cannot grow tenfold.
WITHOUT_SIZE = {
    f"fewbits.{name}"
    for names in (
        "GF build_info set_num_threads FieldArray.compile GF2.compile pir.audit",
        "privacy.noise_multiplier privacy.delta_of privacy.epsilon_of",
        "privacy.rho_of privacy.zcdp_epsilon privacy.zcdp_rho",
        "gof.rate gof.channel_rate gof.Certificate.bad_seed_bound",
        "kernel_bandits.Linear kernel_bandits.Central kernel_bandits.Local kernel_bandits.Shuffle",
        "onebit.flatness onebit.kl_link",
    )
    for name in names.split()
}
