(** Theorem 1 of Guo, Kara and Zhang: for a bipartite law, the alternating scan relaxes in no more sweeps than
    random updates need steps. Each update is an orthogonal projection. After the updates of one part, a
    function ignores that part, so a random update between the two parts changes nothing. *)
From Formal Require Export Reversible.

Lemma put_same x i : put x i (value x i) = x.
Proof. unfold value. revert i. induction x as [| k x IH]; intros [| i]; simpl; now rewrite ?IH. Qed.

Lemma put_swap x i j k l : i <> j -> put (put x i k) j l = put (put x j l) i k.
Proof. revert i j. induction x as [| a x IH]; intros [| i] [| j] different; simpl; try easy. f_equal. auto. Qed.

Lemma put_in_layers K n x i k : In x (layers K n) -> In k (range K) -> In (put x i k) (layers K n).
Proof.
  rewrite !in_layers, in_range. intros (<- & small) k_small. revert i.
  induction small as [| a x ? ? IH]; intros [| i]; simpl; auto. destruct (IH i). auto.
Qed.

Lemma positive_term {X} (l : list X) f : 0 < sum l f -> exists x, In x l /\ 0 < f x.
Proof.
  induction l as [| x l IH]; simpl; intros pos; [lra |].
  destruct (Rlt_dec 0 (f x)); [eauto | destruct IH as (y & ? & ?); [lra | eauto]].
Qed.

(** A chain that can make every move of an ergodic one is ergodic. *)
Lemma more_moves {T} (X : list T) P Q p : is_chain (Chain T X P p) -> is_chain (Chain T X Q p) ->
  (forall x y, In x X -> In y X -> 0 < P x y -> 0 < Q x y) -> ergodic (Chain T X P p) -> ergodic (Chain T X Q p).
Proof.
  intros P_valid Q_valid moves (t & pos)%ergodic_is_primitive; [| assumption].
  apply primitive_is_ergodic; [assumption |]. exists t. intros x y in_x in_y. specialize (pos x y in_x in_y).
  revert x in_x pos. unfold law. cbn [states step]. induction t as [| t IH]; intros x in_x; [easy |].
  intros (z & in_z & path)%positive_term.
  pose proof (proj1 (step_is_law _ P_valid x in_x) z in_z) as nonneg. cbn [step] in nonneg.
  fold (after X P) in path. assert (0 < P x z /\ 0 < after X P t z y) as (? & ?) by (destruct nonneg; nra).
  apply Rlt_le_trans with (Q x z * after X Q t z y); [auto using Rmult_lt_0_compat |].
  apply (mean_ge_term _ _ (fun z => after X Q t z y)); [now apply (step_is_law _ Q_valid) | | assumption].
  intros u in_u. now apply (law_is_law _ Q_valid).
Qed.

Section Updates.
  Variables (K n : nat) (p : layer -> R).
  Hypothesis p_law : is_law (layers K n) p.
  Notation X := (support K n p).
  Notation E := (mean X p).
  Let total i x := sum (range K) (fun k => p (put x i k)).

  Lemma in_support x : In x X <-> In x (layers K n) /\ 0 < p x.
  Proof. unfold support. rewrite filter_In. destruct Rlt_dec; intuition easy. Qed.

  Lemma mean_on_support f : E f = mean (layers K n) p f.
  Proof.
    unfold mean, support. pose proof (proj1 p_law) as nonneg. clear p_law.
    induction (layers K n) as [| x l IH]; [reflexivity |].
    simpl. rewrite <- IH by auto using in_cons. destruct Rlt_dec; [reflexivity |].
    destruct (nonneg x (in_eq _ _)) as [| <-]; [easy | ring].
  Qed.

  Lemma support_law : is_law X p.
  Proof.
    split; [intros x (_ & ?)%in_support; lra |].
    rewrite <- (mean_const _ _ 1 p_law), <- mean_on_support. apply sum_ext; intros; ring.
  Qed.

  Lemma support_NoDup : NoDup X.
  Proof. apply NoDup_filter, layers_NoDup. Qed.

  Lemma support_pos x : In x X -> 0 < p x.
  Proof. apply in_support. Qed.

  Local Hint Resolve support_law support_NoDup support_pos : core.

  (** * One update *)

  Section OneUpdate.
    Variable i : nat.
    Hypothesis inside : In i (range n).
    Definition updating := Chain layer X (update K p i) p.

    Lemma total_pos x : In x X -> 0 < total i x.
    Proof.
      intros (member & pos)%in_support. rewrite <- (put_same x i) in pos. apply (Rlt_le_trans _ _ _ pos).
      apply (sum_ge_term _ (fun k => p (put x i k))); [intros; now apply p_law, put_in_layers |].
      now apply in_range, (value_bounded K n).
    Qed.

    Lemma total_put x k : total i (put x i k) = total i x.
    Proof. apply sum_ext; intros. now rewrite put_twice. Qed.

    Lemma update_mean f x : In x X ->
      advance updating f x = sum (range K) (fun k => p (put x i k) * f (put x i k)) / total i x.
    Proof.
      intros (member & _)%in_support.
      transitivity (E (fun y => indicator (put x i (value y i) = y) * f y) / total i x);
        [unfold mean; rewrite <- sum_div; apply sum_ext; intros; unfold total; simpl; unfold update; lra |].
      rewrite mean_on_support. f_equal.
      transitivity (sum (layers K n) (fun y => sum (range K) (fun k => indicator (put x i k = y) * (p y * f y)))).
      - apply sum_ext; intros y in_y.
        rewrite (sum_single _ _ (value y i)); [ring | now apply (value_bounded K n) |].
        intros k _ other. rewrite indicator_no; [ring |]. intros <-.
        now rewrite (value_put K n), Nat.eqb_refl in other.
      - rewrite sum_swap. apply sum_ext; intros.
        apply (sum_pick _ _ (fun y => p y * f y)); auto using layers_NoDup, put_in_layers.
    Qed.

    Lemma update_is_law x : In x X -> is_law X (update K p i x).
    Proof.
      intros member. pose proof (total_pos x member). split.
      - intros y ?%support_pos. apply div_nonneg; [apply Rmult_le_pos; [apply indicator_range |] |]; now left.
      - transitivity (advance updating (fun _ => 1) x); [apply sum_ext; intros; simpl; ring |].
        rewrite update_mean, sum_scale_r by assumption. fold (total i x). field. lra.
    Qed.

    Lemma update_reversible : reversible updating.
    Proof.
      assert (back : forall x y, put x i (value y i) = y -> put y i (value x i) = x)
        by (intros x y same; now rewrite <- same, put_twice, put_same).
      intros x y _ _. simpl. unfold update. fold (total i x) (total i y).
      rewrite (indicator_iff (put y i (value x i) = x) (put x i (value y i) = y)) by (split; apply back).
      destruct (indicator_cases (put x i (value y i) = y)) as [(same & _) | (_ & ->)]; [| lra].
      replace (total i y) with (total i x) by now rewrite <- same, total_put. lra.
    Qed.

    Lemma update_may_stay x : In x X -> 0 < update K p i x x.
    Proof.
      intros member. unfold update. rewrite indicator_yes, Rmult_1_l by apply put_same.
      apply Rdiv_lt_0_compat; [auto | now apply total_pos].
    Qed.

    Definition ignores (f : layer -> R) :=
      forall x k, In x X -> In k (range K) -> In (put x i k) X -> f (put x i k) = f x.

    Lemma ignores_weighted f x k : ignores f -> In x X -> In k (range K) ->
      p (put x i k) * f (put x i k) = p (put x i k) * f x.
    Proof.
      intros blind member valued.
      assert (moved : In (put x i k) (layers K n)) by now apply put_in_layers; [apply in_support |].
      destruct (proj1 p_law _ moved) as [| <-];
        [rewrite blind by (rewrite ?in_support; auto; now apply in_support) |]; ring.
    Qed.

    Lemma update_forgets f : ignores (advance updating f).
    Proof.
      intros x k ? _ ?. rewrite !update_mean, total_put by assumption.
      f_equal. apply sum_ext; intros. now rewrite put_twice.
    Qed.

    Lemma update_fixes f x : ignores f -> In x X -> advance updating f x = f x.
    Proof.
      intros blind member. pose proof (total_pos x member).
      rewrite update_mean, (sum_ext _ _ _ (fun k => ignores_weighted f x k blind member)), sum_scale_r
        by assumption.
      fold (total i x). field. lra.
    Qed.

    Lemma update_is_invisible f g : ignores f -> E (fun x => f x * advance updating g x) = E (fun x => f x * g x).
    Proof.
      intros blind. etransitivity; [apply (self_adjoint updating), update_reversible |].
      apply mean_ext; intros. rewrite update_fixes by assumption. ring.
    Qed.
  End OneUpdate.

  Lemma reversible_is_chain P :
    (forall x, In x X -> is_law X (P x)) -> reversible (Chain layer X P p) -> is_chain (Chain layer X P p).
  Proof.
    intros laws balance. split; [apply support_NoDup | split; [assumption | split; [apply support_law |]]].
    intros y member. unfold mean.
    rewrite (sum_ext _ _ _ (fun x inside => balance x y inside member)), sum_scale_l.
    simpl. rewrite (proj2 (laws y member)). ring.
  Qed.

  Lemma updating_is_chain i : In i (range n) -> is_chain (updating i).
  Proof. intros. apply reversible_is_chain; [now apply update_is_law | apply update_reversible]. Qed.

  (** Updating a variable that is independent of variable i does not bring i back. *)
  Lemma update_keeps_ignoring part i j f : independent_part K n p part -> In i part -> In j part ->
    In i (range n) -> In j (range n) -> ignores i f -> ignores i (advance (updating j) f).
  Proof.
    intros independent in_i in_j i_range j_range blind.
    destruct (Nat.eq_dec i j) as [<- | different]; [now apply update_forgets |].
    intros x k member valued moved. rewrite !update_mean by assumption.
    pose proof (total_pos j j_range x member). destruct (proj1 (in_support x) member) as (in_x & x_pos).
    pose proof (support_pos _ moved). set (ratio := p (put x i k) / p x).
    assert (0 < ratio) by now apply Rdiv_lt_0_compat.
    assert (odds : forall l, In l (range K) -> p (put (put x i k) j l) = ratio * p (put x j l)).
    { intros l ?. apply (Rmult_eq_reg_l (p x)); [rewrite independent by assumption; unfold ratio; field |]; lra. }
    unfold total at 1.
    rewrite (sum_ext _ _ _ odds), (sum_ext _ _ (fun l => ratio * (p (put x j l) * f (put x j l)))), !sum_scale_l.
    - fold (total j x). field. lra.
    - intros l l_range. pose proof (put_in_layers K n x j l in_x l_range) as other. rewrite <- Rmult_assoc.
      destruct (proj1 p_law _ other) as [| zero]; [| rewrite odds, <- zero by assumption; ring].
      rewrite <- odds, put_swap by assumption.
      apply ignores_weighted; [assumption | now apply in_support | assumption].
  Qed.

  (** * Updates in turn *)

  Definition in_order (order : list nat) (f : layer -> R) := fold_right (fun i => advance (updating i)) f order.

  Lemma scan_mean order f x : In x X -> advance (scan K n p order) f x = in_order order f x.
  Proof.
    revert x. induction order as [| i order IH]; intros x member; [now apply sum_pick |].
    etransitivity; [apply mean_mixture | now apply mean_ext].
  Qed.

  Lemma scan_is_chain order : incl order (range n) -> is_chain (scan K n p order).
  Proof.
    induction order as [| i order IH]; intros within.
    - apply reversible_is_chain; [intros x member; apply (after_is_law X (fun _ => p) 0); auto |].
      intros x y _ _. simpl. destruct (decide (x = y)) as [-> |]; [| rewrite !indicator_no by auto]; ring.
    - apply incl_cons_inv in within as (first%updating_is_chain & (_ & laws & _ & stationary)%IH).
      split; [apply support_NoDup | split; [| split; [apply support_law |]]].
      + intros x member. apply (mixture_law X X); [now apply first | exact laws].
      + intros y member. etransitivity; [apply (stationary_step _ first) | now apply stationary].
  Qed.

  Lemma scan_moves order x y : incl order (range n) -> In x X -> In y X ->
    x = y \/ (exists i, In i order /\ 0 < update K p i x y) -> 0 < in_turn K n p order x y.
  Proof.
    intros within. revert x. induction order as [| i order IH]; intros x in_x in_y move.
    - destruct move as [| (? & [] & _)]. simpl. rewrite indicator_yes; [lra | assumption].
    - apply incl_cons_inv in within as (first & rest).
      assert (via : forall z, In z X -> 0 < update K p i x z -> 0 < in_turn K n p order z y ->
        0 < in_turn K n p (i :: order) x y).
      { intros z in_z ? ?.
        apply Rlt_le_trans with (update K p i x z * in_turn K n p order z y); [now apply Rmult_lt_0_compat |].
        apply (mean_ge_term _ _ (fun z => in_turn K n p order z y)); [now apply update_is_law | | assumption].
        intros u in_u. now apply (step_is_law _ (scan_is_chain order rest)). }
      destruct move as [| (j & [<- |] & ?)]; [apply (via x) | apply (via y) | apply (via x)];
        eauto 6 using update_may_stay.
  Qed.

  Lemma part_is_forgotten part order f : incl part (range n) -> independent_part K n p part -> incl order part ->
    forall i, In i order -> ignores i (in_order order f).
  Proof.
    intros within independent. induction order as [| j order IH]; [easy |].
    intros (first & rest)%incl_cons_inv i [<- | later];
      [apply update_forgets | apply (update_keeps_ignoring part)]; auto.
  Qed.

  Lemma part_is_invisible order u g : incl order (range n) -> (forall i, In i order -> ignores i u) ->
    E (fun x => u x * in_order order g x) = E (fun x => u x * g x).
  Proof.
    induction order as [| i order IH]; [reflexivity |]. intros (first & rest)%incl_cons_inv blind.
    rewrite <- IH by auto using in_cons. apply update_is_invisible; auto using in_eq.
  Qed.

  (** * Random updates *)

  Variable hold : R.
  Hypotheses (hold_range : 0 <= hold <= 1) (some_variable : (1 <= n)%nat).
  Notation RU := (random_update K n p hold).
  Let n_pos : 0 < INR n := lt_0_INR n some_variable.

  Lemma random_update_mean f x : In x X ->
    advance RU f x = hold * f x + (1 - hold) / INR n * sum (range n) (fun i => advance (updating i) f x).
  Proof.
    intros member. unfold advance, mean. cbn [states step random_update updating].
    rewrite <- (sum_pick X x f), sum_swap, <- !sum_scale_l, <- sum_plus by auto.
    apply sum_ext; intros. rewrite sum_scale_r. lra.
  Qed.

  Lemma random_update_reversible : reversible RU.
  Proof.
    intros x y in_x in_y. simpl.
    pose proof (sum_ext (range n) _ _ (fun i _ => update_reversible i x y in_x in_y)) as balance.
    simpl in balance. rewrite !sum_scale_l in balance. apply (Rmult_eq_compat_l ((1 - hold) / INR n)) in balance.
    destruct (decide (x = y)) as [-> |]; [reflexivity |]. rewrite !indicator_no by auto. lra.
  Qed.

  Lemma random_update_is_chain : is_chain RU.
  Proof.
    apply reversible_is_chain; [| apply random_update_reversible]. intros x member. split.
    - intros y in_y. apply Rplus_le_le_0_compat; apply Rmult_le_pos; [lra | apply indicator_range | lra |].
      apply div_nonneg; [apply sum_nonneg; intros; now apply update_is_law | lra].
    - transitivity (advance RU (fun _ => 1) x); [apply sum_ext; intros; symmetry; apply Rmult_1_r |].
      rewrite random_update_mean, (sum_ext _ _ (fun _ => 1)), sum_range_const; [field; lra | | assumption].
      intros. now apply mean_const, update_is_law.
  Qed.

  (** * The comparison *)

  Variables V1 V2 : list nat.
  Hypotheses (parts : forall i, In i (V1 ++ V2) <-> (i < n)%nat).
  Hypotheses (first : independent_part K n p V1) (second : independent_part K n p V2).
  Notation AS := (scan K n p (V1 ++ V2)).

  Lemma parts_within : incl (V1 ++ V2) (range n).
  Proof. now intros i ?%parts%in_range. Qed.

  Lemma scan_is_ergodic : ergodic RU -> ergodic AS.
  Proof.
    apply more_moves; [apply random_update_is_chain | apply scan_is_chain, parts_within |].
    intros x y in_x in_y move. apply scan_moves; auto using parts_within.
    destruct (indicator_cases (x = y)) as [(? & _) | (_ & zero)]; [now left | right]. rewrite zero in move.
    destruct (positive_term (range n) (fun i => update K p i x y)) as (i & ?%in_range%parts & ?); [| eauto].
    apply Rnot_le_lt. intros none.
    assert (sum (range n) (fun i => update K p i x y) / INR n <= 0) by (apply div_le_iff; lra). nra.
  Qed.

  Lemma scan_shrinks s : shrinks_by RU s -> shrinks_by AS s.
  Proof.
    intros shrinks f centred. destruct (incl_app_inv _ _ parts_within) as (within_1 & within_2).
    set (g := advance (scan K n p V2) f). set (u := in_order V1 (in_order V2 f)).
    assert (u_blind : forall i, In i V1 -> ignores i u) by (apply (part_is_forgotten V1); auto using incl_refl).
    assert (g_blind : forall i, In i V2 -> ignores i g).
    { intros i ? x k ? ? ?. unfold g. rewrite !scan_mean by assumption.
      apply (part_is_forgotten V2); auto using incl_refl. }
    change (size AS) with (size RU). replace (size RU (advance AS f)) with (size RU u)
      by (apply mean_ext; intros; rewrite scan_mean by assumption; unfold in_order; now rewrite fold_right_app).
    assert (projection : size RU u = E (fun x => u x * g x)).
    { transitivity (E (fun x => u x * in_order V1 (in_order V2 f) x)); [apply mean_ext; intros; fold u; ring |].
      rewrite part_is_invisible by assumption. apply mean_ext; intros. unfold g. now rewrite scan_mean. }
    (* Each update fixes u or g. *)
    assert (inserted : E (fun x => u x * advance RU g x) = size RU u).
    { transitivity (hold * E (fun x => u x * g x)
        + (1 - hold) / INR n * sum (range n) (fun i => E (fun x => u x * advance (updating i) g x))).
      - rewrite <- mean_of_sum, <- !mean_scale, <- mean_plus. apply mean_ext; intros.
        rewrite random_update_mean, sum_scale_l by assumption. unfold advance. ring.
      - rewrite (sum_ext _ _ (fun _ => E (fun x => u x * g x))), sum_range_const, projection; [field; lra |].
        intros i inside.
        destruct (in_app_or V1 V2 i); [now apply parts, in_range | auto using update_is_invisible |].
        apply mean_ext; intros. now rewrite update_fixes by auto. }
    assert (small : size RU (advance RU g) <= s ^ 2 * size RU f).
    { pose proof (scan_is_chain V2 within_2) as valid.
      eapply Rle_trans; [apply shrinks, (advance_centred _ valid), centred |].
      apply Rmult_le_compat_l; [apply pow2_ge_0 | apply (advance_contracts (scan K n p V2) support_law valid)]. }
    apply Rle_trans with (2 := small).
    destruct (size_nonneg RU support_law u) as [pos | <-]; [| now apply size_nonneg].
    apply (Rmult_le_reg_l _ _ _ pos). eapply Rle_trans; [| apply weighted_cauchy_schwarz, support_law].
    cbn [states pi random_update]. rewrite inserted. lra.
  Qed.

  Lemma scan_is_faster : ergodic RU -> sigma2 AS <= sigma2 RU /\ sigma2 RU = lambda2 RU /\ lambda2 RU < 1.
  Proof.
    intros mixing. pose proof random_update_is_chain as valid. pose proof random_update_reversible as balance.
    rewrite (sigma2_of_reversible RU valid support_pos balance).
    destruct (reversible_norm RU support_law support_pos valid balance) as (nonneg & shrinks & _).
    repeat split; [| now apply (lambda2_below_1 RU support_law support_pos)].
    apply (sigma2_le_norm AS (scan_is_chain _ parts_within) support_pos); auto using scan_shrinks.
  Qed.
End Updates.

Lemma scan_relaxes_faster K n p V1 V2 hold :
  0 <= hold <= 1 -> is_bipartite K n p V1 V2 -> ergodic (random_update K n p hold) ->
  1 / (1 - sigma2 (scan K n p (V1 ++ V2))) <= 1 / (1 - lambda2 (random_update K n p hold))
  /\ ergodic (scan K n p (V1 ++ V2)).
Proof.
  intros range (law & some & parts & first & second) mixing. split; [| now apply scan_is_ergodic with hold].
  destruct (scan_is_faster K n p law hold range some V1 V2 parts first second mixing) as (faster & same & gap).
  apply Rmult_le_compat_l, Rinv_le_contravar; lra.
Qed.

(** The statements assume that neither denominator is 0. That leaves nothing out. *)
Theorem relaxation_times_are_finite K n p V1 V2 hold :
  0 <= hold <= 1 -> is_bipartite K n p V1 V2 -> ergodic (random_update K n p hold) ->
  sigma2 (scan K n p (V1 ++ V2)) < 1 /\ lambda2 (random_update K n p hold) < 1.
Proof.
  intros range (law & some & parts & first & second) mixing.
  destruct (scan_is_faster K n p law hold range some V1 V2 parts first second mixing) as (faster & same & gap). lra.
Qed.

(** Their sampler holds with probability 1 / 2. They remark that it need not hold at all. *)
Definition guo_theorem_1 K n p V1 V2 := scan_relaxes_faster K n p V1 V2 (1 / 2) ltac:(lra).
Definition without_holding K n p V1 V2 := scan_relaxes_faster K n p V1 V2 0 ltac:(lra).

(** * Every field on a bipartite graph is such a law, whatever its hard constraints *)

(** A factor (i, j, psi) has the value psi x_i x_j. With i = j, it belongs to one variable. *)
Definition field_weight (factors : list (nat * nat * (nat -> nat -> R))) (x : layer) :=
  fold_right (fun '(i, j, psi) rest => psi (value x i) (value x j) * rest) 1 factors.

Theorem field_has_independent_parts K n factors c part : incl part (range n) ->
  (forall i j psi, In (i, j, psi) factors -> In i part -> In j part -> i = j) ->
  independent_part K n (fun x => c * field_weight factors x) part.
Proof.
  intros within no_edge i j k l x in_i in_j different k_range l_range member.
  enough (same : field_weight factors x * field_weight factors (put (put x i k) j l)
    = field_weight factors (put x i k) * field_weight factors (put x j l))
    by (apply (Rmult_eq_compat_l (c * c)) in same; lra).
  induction factors as [| ((a, b), psi) factors IH]; [reflexivity |]. simpl.
  assert (regroup : forall u1 u2 u3 u4 w1 w2 w3 w4, u1 * u2 = u3 * u4 -> w1 * w2 = w3 * w4 ->
    u1 * w1 * (u2 * w2) = u3 * w3 * (u4 * w4))
    by (intros * first second; transitivity (u1 * u2 * (w1 * w2)); [| rewrite first, second]; ring).
  apply regroup; [| apply IH; eauto using in_cons]. specialize (no_edge a b psi (in_eq _ _)).
  rewrite !(value_put K n) by auto using put_in_layers.
  destruct (Nat.eqb_spec a i), (Nat.eqb_spec a j), (Nat.eqb_spec b i), (Nat.eqb_spec b j); subst; try ring;
    elim different; (reflexivity || auto || (symmetry; auto)).
Qed.
