from backbeat.rules.graph import RetryPolicy
from backbeat.rules.retries import LONGEST_BACKOFF, retry_delay


def test_a_back_off_doubles_with_jitter_up_to_its_ceiling():
    policy = RetryPolicy(retries=9, delay=10, backoff=2, max_delay=100)
    assert 10 <= retry_delay(policy, 1) < 20
    assert 40 <= retry_delay(policy, 3) < 80
    assert retry_delay(policy, 5) == 100
    assert retry_delay(RetryPolicy(delay=10, backoff=2), 5000) == LONGEST_BACKOFF


def test_without_a_back_off_every_delay_is_the_same():
    assert {retry_delay(RetryPolicy(delay=0.5), number) for number in (1, 2, 50)} == {0.5}
