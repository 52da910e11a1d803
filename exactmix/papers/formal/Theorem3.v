(** The repair of Theorem 3: contractive conditionals mix fast, on any finite layers and in any semimetrics.
    Each half-step multiplies the Lipschitz constant of a test function by c1 or c2. *)
From Formal Require Export TwoLayer Transport.

Section Semimetric.
  Context {X : Type} (outcomes : list X) (d : X -> X -> R).
  Hypothesis semimetric : is_semimetric outcomes d.
  Notation least := (least_distance outcomes d).
  Notation greatest := (greatest_distance outcomes d).

  Let cases x y := semimetric_cases outcomes d x y semimetric.

  Lemma least_distance_le x y : In x outcomes -> In y outcomes -> x <> y -> least <= d x y.
  Proof.
    intros in_x in_y different. apply inf_le with 0; [| now exists x, y].
    intros r (u & w & in_u & in_w & _ & ->). destruct (cases u w in_u in_w); lra.
  Qed.

  Definition has_two := exists x y, In x outcomes /\ In y outcomes /\ x <> y.

  Lemma distances_pos : has_two -> 0 < least <= greatest.
  Proof.
    intros (x & y & in_x & in_y & different). split.
    - destruct (positive_lower_bound (list_prod outcomes outcomes)
        (fun z => d (fst z) (snd z) + indicator (fst z = snd z))) as (c & c_pos & below).
      { intros (u, w) (in_u & in_w)%in_prod_iff. simpl.
        destruct (cases u w in_u in_w), (indicator_cases (u = w)); intuition lra. }
      apply Rlt_le_trans with (1 := c_pos), inf_ge; [left; now exists (d x y), x, y |].
      intros r (u & w & in_u & in_w & ? & ->). specialize (below (u, w) (in_prod _ _ _ _ in_u in_w)).
      simpl in below. rewrite indicator_no in below by assumption. lra.
    - apply Rle_trans with (d x y); [now apply least_distance_le | now apply largest_ge2].
  Qed.

  Lemma least_distance_nonzero : least <> 0 -> has_two.
  Proof.
    intros nonzero. destruct (decide has_two) as [| single]; [assumption | contradict nonzero].
    apply inf_empty. intros r (x & y & ? & ? & ? & _). apply single. now exists x, y.
  Qed.

  Lemma bounded_is_lipschitz f :
    0 < least -> (forall x, In x outcomes -> 0 <= f x <= 1) -> lipschitz outcomes d (/ least) f.
  Proof.
    intros pos unit x y in_x in_y.
    destruct (cases x y in_x in_y) as [(-> & ->) | (different & _)]; [lra |].
    rewrite Rmult_comm. apply le_div_iff; [assumption |].
    pose proof (least_distance_le x y in_x in_y different).
    pose proof (unit x in_x). pose proof (unit y in_y). nra.
  Qed.

  Lemma lipschitz_spread L f x y :
    0 <= L -> lipschitz outcomes d L f -> In x outcomes -> In y outcomes -> f x - f y <= L * greatest.
  Proof.
    intros nonneg smooth in_x in_y. apply Rle_trans with (L * d x y); [now apply smooth |].
    now apply Rmult_le_compat_l, largest_ge2.
  Qed.

  (** Averaging under a c-contractive conditional. *)
  Lemma contractive_lipschitz {Y} (drawn : list Y) d' (given : X -> Y -> R) c L f :
    (forall x, In x outcomes -> is_law drawn (given x)) -> best_constant outcomes d drawn d' given <= c ->
    0 <= L -> lipschitz drawn d' L f -> lipschitz outcomes d (L * c) (fun x => mean drawn (given x) f).
  Proof.
    intros laws contractive nonneg smooth x y in_x in_y.
    destruct (cases x y in_x in_y) as [(-> & ->) | (_ & apart)]; [lra |].
    eapply Rle_trans; [apply means_le_transport with (d := d') (L := L); auto |].
    rewrite Rmult_assoc. apply Rmult_le_compat_l, div_le_iff, Rle_trans with (2 := contractive); try assumption.
    now apply (largest_ge2 _ _ (fun x y => transport drawn d' (given x) (given y) / d x y)).
  Qed.
End Semimetric.

Section Contraction.
  Context {Visible Hidden : Type} (G : sampler Visible Hidden).
  Variables (d_v : Visible -> Visible -> R) (d_h : Hidden -> Hidden -> R) (c1 c2 : R).
  Notation V := (v_states G).
  Notation H := (h_states G).
  Hypotheses (valid : is_sampler G) (on_v : is_semimetric V d_v) (on_h : is_semimetric H d_h).
  Hypothesis v_contracts : best_constant H d_h V d_v (draw_v G) <= c1.
  Hypothesis h_contracts : best_constant V d_v H d_h (draw_h G) <= c2.
  Notation v_min := (least_distance V d_v).
  Notation v_max := (greatest_distance V d_v).
  Notation h_min := (least_distance H d_h).
  Notation h_max := (greatest_distance H d_h).
  Hypotheses (v_min_pos : 0 < v_min) (h_min_pos : 0 < h_min).
  Notation rho := (c1 * c2).

  Lemma constants_nonneg : 0 <= c1 /\ 0 <= c2.
  Proof. split; (eapply Rle_trans; [| eassumption]); apply largest_nonneg. Qed.

  Lemma over_v_lipschitz L f : 0 <= L -> lipschitz V d_v L f -> lipschitz H d_h (L * c1) (over_v G f).
  Proof. apply contractive_lipschitz; auto using draw_v_is_law. Qed.

  Lemma over_h_lipschitz L g : 0 <= L -> lipschitz H d_h L g -> lipschitz V d_v (L * c2) (over_h G g).
  Proof. apply contractive_lipschitz; auto using draw_h_is_law. Qed.

  Lemma decayed_nonneg L t : 0 <= L -> 0 <= L * rho ^ t.
  Proof. destruct constants_nonneg. auto using Rmult_le_pos, pow_le. Qed.

  Lemma sweeps_from_hidden L g t :
    0 <= L -> lipschitz H d_h L g -> lipschitz H d_h (L * rho ^ t) (round_trips G t g).
  Proof.
    intros nonneg smooth. destruct constants_nonneg. induction t as [| t IH]; simpl; [now rewrite Rmult_1_r |].
    replace (L * (rho * rho ^ t)) with (L * rho ^ t * c2 * c1) by ring.
    apply over_v_lipschitz, over_h_lipschitz; auto using Rmult_le_pos, decayed_nonneg.
  Qed.

  Lemma sweeps_from_visible L g t :
    0 <= L -> lipschitz V d_v L (over_h G g) -> lipschitz V d_v (L * rho ^ t) (over_h G (round_trips G t g)).
  Proof.
    intros nonneg smooth. destruct constants_nonneg. induction t as [| t IH]; simpl; [now rewrite Rmult_1_r |].
    replace (L * (rho * rho ^ t)) with (L * rho ^ t * c1 * c2) by ring.
    apply over_h_lipschitz, over_v_lipschitz; auto using Rmult_le_pos, decayed_nonneg.
  Qed.

  (** The three members of the paper's constant C measure the two ends of the run in different layers. *)
  Section ThreeBounds.
    Variables (t : nat) (g : Hidden -> R) (v v' : Visible).
    Hypotheses (unit : forall h, 0 <= g h <= 1) (in_v : In v V) (in_v' : In v' V).
    Notation difference := (over_h G (round_trips G t g) v - over_h G (round_trips G t g) v').
    Let v_scale : 0 <= / v_min := Rlt_le _ _ (Rinv_0_lt_compat _ v_min_pos).
    Let h_scale : 0 <= / h_min := Rlt_le _ _ (Rinv_0_lt_compat _ h_min_pos).

    Lemma visible_to_visible : difference <= v_max / v_min * rho ^ t.
    Proof.
      replace (v_max / v_min * rho ^ t) with (/ v_min * rho ^ t * v_max) by lra.
      apply lipschitz_spread; auto using decayed_nonneg.
      apply sweeps_from_visible, bounded_is_lipschitz; auto.
      intros u in_u. apply mean_between; auto using draw_h_is_law.
    Qed.

    Lemma hidden_to_hidden : difference <= h_max / h_min * rho ^ t.
    Proof.
      replace (h_max / h_min * rho ^ t) with (/ h_min * rho ^ t * h_max) by lra.
      apply means_close; auto using draw_h_is_law. intros h h' in_h in_h'.
      apply lipschitz_spread; auto using decayed_nonneg, sweeps_from_hidden, bounded_is_lipschitz.
    Qed.

    Lemma visible_to_hidden : difference <= c2 * v_max / h_min * rho ^ t.
    Proof.
      replace (c2 * v_max / h_min * rho ^ t) with (/ h_min * rho ^ t * c2 * v_max) by lra.
      destruct constants_nonneg. apply lipschitz_spread; auto using Rmult_le_pos, decayed_nonneg.
      apply over_h_lipschitz; auto using decayed_nonneg, sweeps_from_hidden, bounded_is_lipschitz.
    Qed.
  End ThreeBounds.

  Lemma contractive_decay t :
    starts_within
    (alternating G) (S t) (Rmin (Rmin (v_max / v_min) (h_max / h_min)) (c2 * v_max / h_min) * rho ^ t).
  Proof.
    apply alternating_starts_within; [assumption |]. intros g unit v v' in_v in_v'.
    repeat apply Rmin_case; auto using visible_to_visible, hidden_to_hidden, visible_to_hidden.
  Qed.
End Contraction.

Theorem theorem_3_repaired {V H} (G : sampler V H) d_v d_h c1 c2 eps :
  let v_min := least_distance (v_states G) d_v in
  let v_max := greatest_distance (v_states G) d_v in
  let h_min := least_distance (h_states G) d_h in
  let h_max := greatest_distance (h_states G) d_h in
  let C := Rmin (Rmin (v_max / v_min) (h_max / h_min)) (c2 * v_max / h_min) in
  is_sampler G -> is_semimetric (v_states G) d_v -> is_semimetric (h_states G) d_h -> v_min <> 0 -> h_min <> 0 ->
  best_constant (h_states G) d_h (v_states G) d_v (draw_v G) <= c1 ->
  best_constant (v_states G) d_v (h_states G) d_h (draw_h G) <= c2 ->
  c1 * c2 < 1 -> c1 * c2 <> 0 -> 0 < eps ->
  mixes (alternating G) eps /\ tau (alternating G) eps <= 1 + Rmax 0 (ceil (ln (C / eps) / ln (1 / (c1 * c2)))).
Proof.
  intros v_min v_max h_min h_max C valid on_v on_h two_v two_h v_contracts h_contracts below_1 nonzero eps_pos.
  assert (0 < v_min <= v_max) by now apply distances_pos, (least_distance_nonzero _ d_v).
  assert (0 < h_min <= h_max) by now apply distances_pos, (least_distance_nonzero _ d_h).
  destruct (constants_nonneg G d_v d_h c1 c2 v_contracts h_contracts).
  assert (0 < c1 * c2 /\ 0 < c2) as (rho_pos & c2_pos) by nra.
  apply alternating_tau_le; auto.
  - repeat apply Rmin_pos; apply Rdiv_lt_0_compat; nra.
  - intros t. now apply contractive_decay.
Qed.

(** * The three families meet these hypotheses, as each of their layers has two states at least *)

Lemma layers_have_two K n : (2 <= K)%nat -> (1 <= n)%nat -> has_two (layers K n).
Proof.
  intros two one. exists (repeat O n), (repeat 1%nat n).
  repeat split; try (apply constant_in_layers; lia). destruct n; [lia | discriminate].
Qed.

Lemma family_sizes M :
  is_rbm M \/ is_softmax_rbm M \/ is_dbm M -> (2 <= values M /\ 1 <= visible M /\ 1 <= hidden M)%nat.
Proof.
  intros [(n & m & W & a & b & ? & ->) | [(K & n & m & W & a & b & ? & ->) | deep]]; [cbn; lia .. |].
  destruct deep as (depth & size & W & bias & (two_layers & units) & ->).
  destruct depth as [| k]; [lia |]. pose proof (units k). pose proof (units (S k)).
  unfold visible, hidden, dbm, sides. rewrite (Nat.add_comm _ 2), (Nat.add_comm _ 1).
  destruct (Nat.even (S k)); cbn; lia.
Qed.
