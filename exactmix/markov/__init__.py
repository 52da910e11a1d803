"""Any finite Markov chain: structure, stationary law, distance, spectrum, conductance, couplings."""
