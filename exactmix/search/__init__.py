"""The search for counterexamples (propose, climb, shrink, certify) and parameter sweeps."""
