"""A random number generator for generating training images."""

import random


class RandomSampler(random.Random):
    """A `random.Random` with two more distributions. Its constructor takes the seed, an int or a string."""

    def sample_bernoulli(self, probability: float) -> bool:
        """Sample from a Bernoulli distribution.

        Args:
            probability: The probability of True, in [0, 1].

        Returns:
            The sample.
        """
        return self.random() < probability

    def sample_log_uniform(self, low: float, high: float) -> float:
        """Sample a number whose logarithm is uniformly distributed.

        Args:
            low: The lower bound, over 0.
            high: The upper bound.

        Returns:
            The sample.
        """
        return low * (high / low) ** self.random()
