"""What each column of metrics.csv means. A test compares these names with those of real runs."""

MEANINGS = {
    "Progress": {
        "episodes": "Episodes trained so far, if the run's length is counted in episodes.",
        "steps": "Steps trained so far, if the run's length is counted in steps.",
        "games": "Games played so far, on a board game.",
        "seconds": "Time since training began, without any time for which the run was stopped.",
    },
    "Scores in training": {
        "success": "The share of the rollout's episodes that succeeded, if the task says so.",
        "team_return": "The sum of all agents' returns, as a mean over the rollout's episodes.",
        "mean_return": "The team's return divided by the number of agents.",
        "worst_return": "The lowest return of any agent, as a mean over the rollout's episodes.",
        "own_return": "The learner's return, when it trains with partners.",
        "mean_steps": "The mean length of the rollout's episodes, in steps.",
    },
    "Losses of Q-learners and of teammate encoders": {
        "td_loss": "The mean squared difference between Q-values and their targets.",
        "cross_entropy": "The classifier's loss at naming a teammate's action, in nats.",
        "mi_observation": (
            "MINE's estimate of the mutual information between a teammate's behaviour and the "
            "latent code, in nats. It is measured on training batches, so it is not a bound."
        ),
        "mi_action": "The same estimate, between the latent code and the teammate's action.",
        "rate": "iborm-vib's upper bound on the information in its noisy code, in nats.",
    },
    "Losses of actor-critic methods": {
        "policy_loss": "The loss of the policy. Its size says little about progress.",
        "value_loss": "The squared error of the value network.",
        "entropy": "The policy's entropy, in nats. It falls as the policy becomes more certain.",
        "approx_kl": "PPO's estimate of how far an update moved the policy, as a KL divergence.",
        "clip_fraction": "The share of PPO's transitions whose probability ratio was clipped.",
        "explained_variance": (
            "The share of the returns' variance that PPO's critic predicted. A perfect critic "
            "scores 1, and a constant prediction scores 0."
        ),
        "critic_loss": "The loss of the critic in DDPG and D4PG.",
        "actor_loss": "The actor's loss in DDPG and D4PG. It falls as the critic's values rise.",
    },
    "Board games": {
        "imitation_loss": "AlphaGo's cross-entropy at predicting the expert's moves.",
        "reinforce_loss": "AlphaGo's policy-gradient loss in self-play.",
        "score_vs_random": (
            "The network's score against random play, without search. A win counts 1, a draw "
            "counts 0.5, and a loss counts 0."
        ),
        "score_vs_rollouts": "The same score against a search with random rollouts.",
        "gate_score": "AlphaZero's score of its new network against its best network so far.",
    },
}

# A name in capitals is a placeholder.
TEST_MEANINGS = {
    "test_SCORE": "The test's value of a score from the table above, such as `test_team_return`.",
    "test_return_N": "Agent number N's return, in an outside environment with 2 to 8 agents.",
    "test_episodes": "The number of episodes in the test.",
    "test_SCORE_deviation": "The standard deviation of that score over the test's episodes.",
}
