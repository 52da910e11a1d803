(** The repair of Lemma 2: if every state has stationary mass, the coupling time bounds the mixing time. *)
From Formal Require Export Chains.

Section Coupling.
  Context {T : Type} (C : chain T) (Q : T * T -> T * T -> R).
  Hypotheses (valid : is_chain C) (coupled : is_markovian_coupling C Q).
  Notation X := (states C).
  Notation pairs := (list_prod X X).

  Lemma coupled_step_as_cost z f : mean pairs (Q z) f = cost X (fun x y => f (x, y)) (fun x y => Q z (x, y)).
  Proof. unfold mean. now rewrite sum_pairs. Qed.

  (** The two copies give f different values only when they are apart. *)
  Lemma means_within_failure f t x y : (forall z, 0 <= f z <= 1) -> In x X -> In y X ->
    expected X (step C) t f x - expected X (step C) t f y
    <= expected pairs Q t (fun z => indicator (fst z <> snd z)) (x, y).
  Proof.
    intros unit. pose proof (states_NoDup C valid) as distinct.
    revert x y. induction t as [| t IH]; intros x y in_x in_y.
    - rewrite !expected_0, indicator_not by auto using pairs_NoDup, in_prod. simpl.
      pose proof (unit x). pose proof (unit y). destruct (indicator_cases (x = y)) as [(-> & ->) | (_ & ->)]; lra.
    - pose proof (coupled x y in_x in_y) as one_step.
      rewrite !expected_S, coupled_step_as_cost, <- (cost_of_difference _ _ _ _ _ _ one_step).
      now apply (cost_le _ _ _ _ _ _ one_step).
  Qed.

  Lemma starts_within_failure t : starts_within C t (failure C Q t).
  Proof.
    intros f unit x y in_x in_y. eapply Rle_trans; [now apply means_within_failure |].
    now apply (largest_ge pairs (expected pairs Q t _)), in_prod.
  Qed.

  Theorem lemma_2_repaired eps : 0 < eps -> pi_min C > 0 -> couples C Q eps ->
    mixes C eps /\ tau C eps <= coupling_time C Q eps.
  Proof.
    intros eps_pos no_transient (t & met & first & _)%first_time_attained.
    unfold coupling_time. rewrite first. apply tau_le, distance_lt; try assumption.
    - intros x ?%(pi_min_le C valid). lra.
    - now apply starts_within_weaken with (1 := starts_within_failure t).
  Qed.
End Coupling.
