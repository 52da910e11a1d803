(** Exact values on small rational models. They tie the definitions to the engine, which supplies each
    value: the tactic [exact_value] proves [quantity = p / q] when that is true. The computation runs once,
    in Coq's kernel at [Qed], so that is where a wrong value is rejected. *)
From Formal Require Export Fractions ClosedForms Ergodic TwoLayer.
Open Scope R_scope.

(** * Models from tables. Each weight and bias is the logarithm of the table's entry. *)

Definition logs1 (table : list Q) (i : nat) := log_of (nth i table 1%Q).
Definition logs2 (table : list (list Q)) (i : nat) := logs1 (nth i table []).
Definition logs3 (table : list (list (list Q))) (k : nat) := logs2 (nth k table []).

Definition odds_rbm (W : list (list Q)) (a b : list Q) := rbm (length a) (length b) (logs2 W) (logs1 a) (logs1 b).
Definition odds_softmax_rbm (W : list (list (list Q))) (a : list (list Q)) (b : list Q) :=
  softmax_rbm (length a) (length (hd [] a)) (length b) (logs3 W) (logs2 a) (logs1 b).
Definition odds_dbm (W : list (list (list Q))) (biases : list (list Q)) :=
  dbm (length W) (fun k => length (nth k biases [])) (logs3 W) (logs2 biases).

(** These entries are the probabilities themselves. *)
Definition table_chain (P : list (list Q)) (stationary : list Q) : chain nat := {|
  states := range (length P);
  step x y := Q2R (nth y (nth x P []) 0%Q);
  pi x := Q2R (nth x stationary 0%Q) |}.

Definition table_law (xs : list layer) (p : list Q) (x : layer) :=
  sum (combine xs p) (fun z => indicator (fst z = x) * Q2R (snd z)).

Definition table_matrix (A : list (list Q)) :=
  Matrix (length A) (length (hd [] A)) (fun i j => Q2R (nth j (nth i A []) 0%Q)).

(** Two copies of a chain, with each step coupled maximally. *)
Definition maximal_steps {T} (C : chain T) (from to : T * T) :=
  maximal_coupling (states C) (step C (fst from)) (step C (snd from)) (fst to) (snd to).

(** * Programs that keep tables, where following the definition would repeat work *)

Section Programs.
  Context {T : Type} `{Comparable T} (X : list T).

  Definition qmean (p f : T -> Q) := qsum X (fun x => p x * f x)%Q.

  (** The mean of f after t steps of P, from each start. *)
  Fixpoint qexpected (P : T -> T -> Q) (t : nat) (f : T -> Q) : T -> Q :=
    match t with O => f | S s => let later := qexpected P s f in tabulate X (fun x => qmean (P x) later) end.

  Definition qdistance (P : T -> T -> Q) (p : T -> Q) (t : nat) :=
    let arrival := tabulate X (fun y => qexpected P t (fun x => qindicator (if same x y then true else false))) in
    qlargest 0 X (fun x => qsum X (fun y => qabs (arrival y x - p y)) / 2)%Q.

  Definition qconductance (P : T -> T -> Q) (p : T -> Q) :=
    let inside members x := if in_dec same x members then true else false in
    let mass members := qmean p (fun x => qindicator (inside members x)) in
    let flow members := qmean p (fun x =>
      qindicator (inside members x) * qmean (P x) (fun y => qindicator (negb (inside members y))))%Q in
    let small members := (negb (Qle_bool (mass members) 0) && Qle_bool (mass members) (1 / 2))%bool in
    qleast (map (fun members => flow members / mass members)%Q (filter small (subsets X))).

  Lemma fraction_mean p f p' f' : (forall x, fraction (p x) (p' x)) -> (forall x, fraction (f x) (f' x)) ->
    fraction (mean X p f) (qmean p' f').
  Proof. intros. apply fraction_sum. auto using fraction_times. Qed.

  Lemma fraction_table f f' : (forall x, fraction (f x) (f' x)) -> forall x, fraction (f x) (tabulate X f' x).
  Proof. intros. now rewrite tabulate_same. Qed.

  Lemma fraction_after P P' t y : (forall x z, fraction (P x z) (P' x z)) -> forall x,
    fraction (after X P t x y) (qexpected P' t (fun z => qindicator (if same z y then true else false)) x).
  Proof.
    intros entries. induction t as [| t IH]; intros x; simpl.
    - apply fraction_indicator, decides_same.
    - rewrite tabulate_same. now apply fraction_mean.
  Qed.

  Lemma fraction_expected P P' t f f' x :
    (forall x y, fraction (P x y) (P' x y)) -> (forall x, fraction (f x) (f' x)) ->
    NoDup X -> In x X -> fraction (expected X P t f x) (qexpected P' t f' x).
  Proof.
    intros entries values distinct. revert x. induction t as [| t IH]; intros x member; simpl.
    - now rewrite expected_0.
    - rewrite expected_S, tabulate_same, (mean_ext _ _ _ (fun y => Q2R (qexpected P' t f' y))) by apply IH.
      apply fraction_mean; auto using fraction_Q2R.
  Qed.
End Programs.

Section Quantities.
  Context {T : Type} `{Comparable T} (C : chain T) (P : T -> T -> Q) (p : T -> Q).
  Notation X := (states C).
  Hypotheses (steps : forall x y, fraction (step C x y) (P x y)) (masses : forall x, fraction (pi C x) (p x)).
  Let pi_table := fraction_table X _ _ masses.

  Lemma fraction_distance t : fraction (distance C t) (qdistance X P (tabulate X p) t).
  Proof.
    apply fraction_largest; intros x. apply fraction_over; [| apply fraction_whole].
    apply fraction_sum; intros y. apply fraction_abs, fraction_minus; [| apply pi_table].
    rewrite tabulate_same. apply fraction_after, steps.
  Qed.

  Lemma fraction_pi_min : fraction (pi_min C) (qleast (map p X)).
  Proof.
    apply fraction_inf. intros r. split.
    - intros (x & member & ->). exists (p x). split; [now apply in_map | apply masses].
    - intros (a & (x & <- & member)%in_map_iff & ->). exists x. split; [assumption | symmetry; apply masses].
  Qed.

  Lemma fraction_conductance : fraction (conductance C) (qconductance X P (tabulate X p)).
  Proof.
    assert (set_mass : forall members, fraction (mass C (fun x => In x members))
      (qmean X (tabulate X p) (fun x => qindicator (if in_dec same x members then true else false)))).
    { intros members. apply fraction_mean; auto using fraction_indicator, decides_member. }
    apply (fraction_least_of _ _ _ _ (fun members => 0 < mass C (fun x => In x members) <= 1 / 2)
      (fun members => flow C (fun x => In x members) / mass C (fun x => In x members))).
    - intros members. apply decides_and; [apply decides_lt | apply decides_le]; try apply set_mass.
      + exact (fraction_whole 0).
      + exact (fraction_over _ _ _ _ (fraction_whole 1) (fraction_whole 2)).
    - intros members. apply fraction_over, set_mass. apply fraction_mean; [assumption |].
      intros x. apply fraction_times, fraction_mean; auto using fraction_indicator, decides_not, decides_member.
    - intros r. split; [| intros (members & _ & ?); eauto].
      intros (A & attains). destruct (listed_set C A) as (members & ? & same_mass & same_flow).
      rewrite same_mass, same_flow in attains. eauto.
  Qed.
End Quantities.

Definition qfailure {T} `{Comparable T} (pairs : list (T * T)) (moves : T * T -> T * T -> Q) (t : nat) :=
  let apart z := qindicator (negb (if same (fst z) (snd z) then true else false)) in
  qlargest 0 pairs (qexpected pairs moves t apart).

Lemma fraction_failure {T} `{Comparable T} (C : chain T) moves moves' t :
  let pairs := list_prod (states C) (states C) in
  (forall x y, fraction (moves x y) (moves' x y)) -> distinct (states C) = true ->
  fraction (failure C moves t) (qfailure pairs moves' t).
Proof.
  intros pairs entries no_repeats%(decided _ _ (decides_distinct _)). unfold failure.
  erewrite largest_ext; [apply fraction_largest; intros; apply fraction_Q2R |]. intros x member.
  apply (fraction_expected pairs); [assumption | | now apply pairs_NoDup | assumption].
  intros z. apply fraction_indicator, decides_not, decides_same.
Qed.

Fixpoint qindependent (p : nat -> nat -> Q) (v : layer) : Q :=
  match v with [] => 1 | x :: u => p O x * qindependent (fun i => p (S i)) u end.

Lemma fraction_independent p p' v :
  (forall i k, fraction (p i k) (p' i k)) -> fraction (independent p v) (qindependent p' v).
Proof. revert p p'. induction v; intros p p' units; [apply fraction_whole | apply fraction_times; auto]. Qed.

Fixpoint qbinomial (n k : nat) : Q :=
  match n, k with _, O => 1 | O, S _ => 0 | S n', S k' => qbinomial n' k' + qbinomial n' k end.

Lemma fraction_binomial n k : fraction (binomial n k) (qbinomial n k).
Proof. revert k. induction n; intros [| k]; try apply fraction_whole. now apply fraction_plus. Qed.

Lemma fraction_least_distance {X} `{Comparable X} (l : list X) d d' : (forall x y, fraction (d x y) (d' x y)) ->
  fraction (least_distance l d) (qleast (map (fun z => d' (fst z) (snd z))
    (filter (fun z => negb (if same (fst z) (snd z) then true else false)) (list_prod l l)))).
Proof.
  intros distances. apply (fraction_least_of _ _ _ _ (fun z => fst z <> snd z) (fun z => d (fst z) (snd z)));
    auto using decides_not, decides_same.
  intros r. split.
  - intros (x & y & in_x & in_y & attains). exists (x, y). auto using in_prod.
  - intros ((x, y) & (in_x & in_y)%in_prod_iff & attains). now exists x, y.
Qed.

(** tanh (x / 4) is rational if exp x is the square of a fraction. *)
Definition qroot (a : Q) := as_positive (Z.sqrt (Qnum (Qred a)) # Pos.sqrt (Qden (Qred a))).

Lemma fraction_tanh x a : fraction (exp x) a -> Qeq_bool a (qroot a * qroot a) = true ->
  fraction (tanh (x / 4)) ((qroot a - 1) / (qroot a + 1)).
Proof.
  intros odds square. rewrite tanh_as_exp. set (root := exp _).
  assert (root_is : fraction root (qroot a)).
  { pose proof (fraction_exp_log _ : fraction _ (qroot a)) as positive_root. set (y := log_of _) in positive_root.
    apply (decided _ _ (decides_equal _ _ _ _ odds (fraction_exp_plus y y _ _ positive_root positive_root))) in square.
    apply exp_inv in square. unfold root. now replace (2 * (x / 4)) with y by lra. }
  apply fraction_over; [apply fraction_minus | apply fraction_plus]; (exact root_is || exact (fraction_whole 1)).
Qed.

Lemma fraction_support K n p test f g : (forall x, decides (0 < p x) (test x)) -> (forall x, fraction (f x) (g x)) ->
  fraction (sum (support K n p) f) (qsum (filter test (layers K n)) g).
Proof.
  intros tests terms. unfold support. rewrite (filter_ext _ test); [now apply fraction_sum |].
  intros x. destruct (tests x) as [agree], (Rlt_dec 0 (p x)), (test x); intuition easy.
Qed.

Lemma sigma2_of_rank_two {T} (C : chain T) r : let C' := reversiblization C in
  (is_chain C' /\ has_rank_two C' /\ trace_less_1 C' <> 0 /\ Rabs (trace_less_1 C') = r * r) /\ 0 <= r -> sigma2 C = r.
Proof. intros C' (square%lambda2_of_rank_two & nonneg). unfold sigma2. fold C'. now rewrite square, sqrt_square. Qed.

(** * The tactics *)

Ltac mirror := repeat (intros; cbv beta;
  lazymatch goal with
  | |- fraction (distance _ _) _ => eapply fraction_distance
  | |- fraction (pi_min _) _ => eapply fraction_pi_min
  | |- fraction (conductance _) _ => eapply fraction_conductance
  | |- fraction (failure _ _ _) _ => eapply fraction_failure; [| vm_compute; reflexivity]
  | |- fraction (law _ _ _ _) _ => eapply fraction_after
  | |- fraction (binomial _ _) _ => apply fraction_binomial
  | |- fraction (least_distance _ _) _ => eapply fraction_least_distance
  | |- fraction (tanh _) _ => eapply fraction_tanh; [mirror | vm_compute; reflexivity]
  | |- fraction (sum (support _ _ _) _) _ => eapply fraction_support
  | |- fraction (independent _ _) _ => eapply fraction_independent
  | |- _ => mirror_step
  end).

Ltac share xs ys f := eapply (decides_with_table xs ys f); [mirror | intros ? ?].

(** Tables of the weights, the steps and the coupled steps, as far as the claim speaks of them. *)
Ltac share_tables claim :=
  lazymatch claim with
  | context [gibbs ?M] => share (visibles M) (hiddens M) (weight M)
  | context [best_c1 ?M] => share (visibles M) (hiddens M) (weight M)
  | context [best_c2 ?M] => share (visibles M) (hiddens M) (weight M)
  | _ => idtac
  end;
  lazymatch claim with
  | context [pi_min] => idtac
  | context [gibbs ?M] => share (states (gibbs M)) (states (gibbs M)) (step (gibbs M))
  | context [coupling_time ?C ?moves] =>
      let pairs := constr:(list_prod (states C) (states C)) in share pairs pairs moves
  | _ => idtac
  end.

(** The words of Theorem 3 are those of a model, when its sampler is that model's. *)
Ltac back_to_model := try lazymatch goal with G := sampler_of ?M |- _ =>
  lazymatch goal with
  | |- best_constant _ ?d_h _ ?d_v (draw_v G) = ?c => change (best_c1 M d_v d_h = c)
  | |- best_constant _ ?d_v _ ?d_h (draw_h G) = ?c => change (best_c2 M d_v d_h = c)
  | |- _ => change (alternating G) with (gibbs M)
  end end.

Ltac exact_value :=
  intros; back_to_model;
  let claim := lazymatch goal with |- ?claim => claim end in
  lazymatch goal with
  | |- tau _ _ = IZR ?t => apply (first_time_checked _ (Z.to_nat t) _ eq_refl)
  | |- coupling_time _ _ _ = IZR ?t => apply (first_time_checked _ (Z.to_nat t) _ eq_refl)
  | |- norm2 _ = _ => apply norm2_of_two_columns; [reflexivity | cbv zeta]
  | |- influence _ _ = _ => lazy -[Rplus Rminus Rmult Rdiv Rabs Rmax IZR tanh log_of indicator]
  | |- lambda2 _ = _ => apply lambda2_of_rank_two
  | |- sigma2 _ = _ => apply sigma2_of_rank_two
  | |- best_c1 ?M _ _ = _ => apply hamming_constant; [| apply (v_given_is_law M) |]; try now apply Nat.leb_le
  | |- best_c2 ?M _ _ = _ => apply hamming_constant; [auto | apply (h_given_is_law M) |]
  | |- _ => idtac
  end;
  (eapply decided; [share_tables claim; mirror | vm_cast_no_check (eq_refl true)]).

Lemma all_up_to (size : nat -> nat) depth :
  forallb (fun k => 1 <=? size k)%nat (range (S depth)) = true -> forall k, (k <= depth -> 1 <= size k)%nat.
Proof. rewrite forallb_forall. intros all k small. apply Nat.leb_le, all, in_range. lia. Qed.

(** The hypotheses of the theorems can be met. Each [t] is a number of steps that is enough. *)
Ltac ergodic_by t := intros; apply primitive_is_ergodic; [| exists t]; exact_value.
Ltac couples_by t := intros; exists t; exact_value.
Ltac from_a_model := intros; now apply gibbs_is_sampler, Nat.leb_le.
Ltac in_its_family :=
  intros; hnf; repeat lazymatch goal with |- exists _, _ => eexists end; split; [| reflexivity];
  repeat apply conj; try (now apply Nat.leb_le); now apply all_up_to.
