(** The least mean distance between two laws is attained by a coupling. So a conditional is c-contractive in
    the paper's sense, that couplings exist, exactly if c is at least its best constant. *)
From Coq Require Import Classical.
From Formal Require Export Laws Compactness.

Theorem optimal_coupling {X} (outcomes : list X) d p q : is_law outcomes p -> is_law outcomes q ->
  exists J, is_coupling outcomes p q J /\ cost outcomes d J <= transport outcomes d p q.
Proof.
  intros p_law q_law. set (least := transport outcomes d p q).
  set (good e (g : X * X -> R) :=
    is_coupling outcomes p q (fun x y => g (x, y)) /\ cost outcomes d (fun x y => g (x, y)) <= least + e).
  destruct (exact_solution (list_prod outcomes outcomes) good) as (f & inequality & equation).
  - split; [| intros e e' g ? (? & ?); split; [assumption | lra]].
    intros e pos. apply NNPP. intros none. enough (least + e <= least) by lra.
    apply inf_ge; [left; eauto using independent_coupling |]. intros r (J & coupling & ->).
    apply Rnot_lt_le. intros cheap. apply none. exists (fun z => J (fst z) (snd z)). split; [| left]; assumption.
  - intros (x, y) (in_x & in_y)%in_prod_iff. exists (p x). intros e g ((nonneg & first & _) & _).
    rewrite Rabs_pos_eq, <- first by auto. apply (sum_ge_term _ (fun y => g (x, y))); auto.
  - exists (fun x y => f (x, y)). repeat split.
    + intros x y in_x in_y. enough (- f (x, y) <= 0) by lra.
      apply (inequality (fun g => - g (x, y))); [now apply steady_opp, steady_value, in_prod |].
      intros e g pos ((nonneg & _) & _). specialize (nonneg x y in_x in_y). lra.
    + intros x in_x. apply (equation (fun g => sum outcomes (fun y => g (x, y)))).
      * apply steady_sum; intros. now apply steady_value, in_prod.
      * intros e g pos ((_ & first & _) & _). rewrite first by assumption. by_cases.
    + intros y in_y. apply (equation (fun g => sum outcomes (fun x => g (x, y)))).
      * apply steady_sum; intros. now apply steady_value, in_prod.
      * intros e g pos ((_ & _ & second) & _). rewrite second by assumption. by_cases.
    + assert (commuted : forall J, cost outcomes d J = cost outcomes J d)
        by (intros; do 2 (apply sum_ext; intros); apply Rmult_comm).
      rewrite commuted. apply (inequality (fun g => cost outcomes (fun x y => g (x, y)) d)).
      * do 2 (apply steady_sum; intros). now apply steady_scale, steady_value, in_prod.
      * intros e g _ (_ & cheap). now rewrite <- commuted.
Qed.

Lemma semimetric_cases {X} (outcomes : list X) d x y :
  is_semimetric outcomes d -> In x outcomes -> In y outcomes ->
  x = y /\ d x y = 0 \/ x <> y /\ 0 < d x y.
Proof.
  intros semimetric in_x in_y. destruct (semimetric x y in_x in_y) as (_ & ? & ?), (decide (x = y)); auto.
Qed.

Lemma semimetric_nonneg {X} (outcomes : list X) d x y :
  is_semimetric outcomes d -> In x outcomes -> In y outcomes -> 0 <= d x y.
Proof. intros semimetric in_x in_y. destruct (semimetric_cases _ d x y semimetric in_x in_y); lra. Qed.

Lemma diagonal_coupling {X} (outcomes : list X) d p :
  NoDup outcomes -> is_semimetric outcomes d -> is_law outcomes p ->
  exists J, is_coupling outcomes p p J /\ cost outcomes d J = 0.
Proof.
  intros distinct semimetric (nonneg & _). exists (fun x y => indicator (x = y) * p x). repeat split.
  - intros. apply Rmult_le_pos; [apply indicator_range | auto].
  - intros x. now apply (sum_pick _ x (fun _ => p x)).
  - intros y. now apply sum_pick'.
  - apply sum_zero; intros x in_x. apply sum_zero; intros y in_y.
    destruct (semimetric_cases _ d x y semimetric in_x in_y) as [(_ & ->) | (? & _)];
      [| rewrite indicator_no by assumption]; ring.
Qed.

Section Contractive.
  Context {X Y : Type} (given : list X) (d : X -> X -> R) (drawn : list Y) (d' : Y -> Y -> R) (P : X -> Y -> R).
  Hypotheses (on_given : is_semimetric given d) (on_drawn : is_semimetric drawn d').

  Theorem best_constant_is_least c :
    0 <= c -> contractive given d drawn d' P c -> best_constant given d drawn d' P <= c.
  Proof.
    intros nonneg contracts. apply largest_le; [assumption |]; intros x in_x.
    apply largest_le; [assumption |]; intros y in_y.
    destruct (semimetric_cases _ d x y on_given in_x in_y) as [(_ & ->) | (_ & apart)];
      [unfold Rdiv; rewrite Rinv_0; lra |].
    destruct (contracts x y in_x in_y) as (J & coupling & cheap).
    apply div_le_iff, Rle_trans with (2 := cheap), transport_le_cost; eauto using semimetric_nonneg.
  Qed.

  Theorem best_constant_is_attained c : NoDup drawn -> (forall x, In x given -> is_law drawn (P x)) ->
    best_constant given d drawn d' P <= c -> contractive given d drawn d' P c.
  Proof.
    intros distinct laws enough x y in_x in_y.
    destruct (semimetric_cases _ d x y on_given in_x in_y) as [(<- & ->) | (_ & apart)].
    - destruct (diagonal_coupling drawn d' (P x)) as (J & coupling & free); auto.
      exists J. split; [assumption | lra].
    - destruct (optimal_coupling drawn d' (P x) (P y)) as (J & coupling & cheap); auto.
      exists J. split; [assumption |].
      apply (Rle_trans _ _ _ cheap), div_le_iff, Rle_trans with (2 := enough); [assumption |].
      now apply (largest_ge2 _ _ (fun x y => transport drawn d' (P x) (P y) / d x y)).
  Qed.
End Contractive.
