import smtplib

import pytest

from backbeat.authoring.email import send_email
from tests.support.wait import until


def body(message):
    return message.get_body().get_content()


def test_a_retry_and_a_failure_are_each_mailed_without_secrets_or_markup(configured, mailbox):
    configured.run(
        """
        from datetime import timedelta
        from airflow import DAG
        from airflow.decorators import task
        from airflow.models import Variable

        def fail():
            raise ValueError("<b> refused " + Variable.get("api_token"))

        with DAG("alerts", schedule=None, default_args={"retries": 1, "retry_delay": timedelta(0)}):
            task(fail, task_id="loud", email="loud@example.com")()
            task(fail, task_id="quiet", email=["quiet@example.com"], email_on_retry=False)()
    """,
        run_id="today",
    )

    until(lambda: len(mailbox.to("loud@example.com")) == 2 and mailbox.to("quiet@example.com"))
    failure, retry = sorted(mailbox.to("loud@example.com"), key=lambda message: message["Subject"])
    assert retry["Subject"] == "alerts.loud will be retried in today"
    assert (failure["Subject"], failure["From"]) == ("alerts.loud failed in today", "backbeat@example.com")
    assert "Try 2 of 2" in body(failure)
    assert "ValueError: &lt;b&gt; refused ***" in body(failure)
    assert [message["Subject"] for message in mailbox.to("quiet@example.com")] == ["alerts.quiet failed in today"]


def test_a_team_can_give_the_alert_its_own_template(configured, mailbox, tmp_path):
    (tmp_path / "subject.txt").write_text("{{ dag.dag_id }}, try {{ try_number }}: {{ exception }}\n")
    configured.run(f"""
        import os
        from airflow import DAG
        from airflow.decorators import task

        with DAG("own_alert", schedule=None):
            @task(email="own@example.com")
            def fail():
                os.environ["AIRFLOW__EMAIL__SUBJECT_TEMPLATE"] = "{tmp_path}/subject.txt"
                raise ValueError("no rows")
            fail()
    """)
    [message] = until(lambda: mailbox.to("own@example.com"))
    assert message["Subject"] == "own_alert, try 1: no rows"


def test_a_task_whose_process_is_killed_is_mailed_about_too(configured, mailbox):
    configured.run("""
        import os
        from airflow import DAG
        from airflow.decorators import task

        with DAG("killed", schedule=None):
            task(task_id="dies", email="killed@example.com")(lambda: os.kill(os.getpid(), 9))()
    """)
    [message] = until(lambda: mailbox.to("killed@example.com"))
    assert message["Subject"].startswith("killed.dies failed")


def test_a_notifier_renders_its_fields_afresh_for_each_callback(configured, mailbox):
    configured.run("""
        from airflow import DAG
        from airflow.notifications.basenotifier import BaseNotifier
        from airflow.operators.empty import EmptyOperator
        from airflow.utils.email import send_email

        class Mail(BaseNotifier):
            template_fields = ("subject",)

            def __init__(self, subject):
                self.subject = subject

            def notify(self, context):
                send_email("team@example.com", self.subject, "Grüße", files=[__file__], bcc="audit@example.com")

        with DAG("notifies", schedule=None, on_success_callback=Mail("{{ dag.dag_id }} is done")):
            mail = Mail("{{ ti.task_id }} is {{ ti.state }}")
            EmptyOperator(task_id="work", on_execute_callback=mail, on_success_callback=mail)
    """)

    messages = until(lambda: len(found := mailbox.to("audit@example.com")) == 3 and found)
    assert {message["Subject"] for message in messages} == {"work is running", "work is success", "notifies is done"}
    assert body(messages[0]).strip() == "Grüße"
    assert b"class Mail" in next(messages[0].iter_attachments()).get_content()


def test_without_smtp_the_log_says_that_the_alert_was_not_sent(cluster):
    run = cluster.run("""
        from airflow import DAG
        from airflow.decorators import task

        with DAG("no_smtp", schedule=None):
            task(task_id="fails", email="team@example.com")(lambda: 1 / 0)()
    """)
    until(lambda: "The alert to team@example.com was not sent: No SMTP server is configured." in run.log("fails"))
    assert run.state == "failed"


def test_a_connection_alone_can_name_the_server_and_is_not_used_unencrypted_unless_it_says_so(monkeypatch, mailbox):
    address = f"smtp://mailer:mail-pass@127.0.0.1:{mailbox.port}?from_email=me@example.com"
    monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", address)
    with pytest.raises(smtplib.SMTPNotSupportedError, match="STARTTLS"):
        send_email("direct@example.com", "Refused", "")

    monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", f"{address}&disable_tls=true")
    send_email("direct@example.com", "Sent", "")

    assert [(each["Subject"], each["From"]) for each in mailbox.to("direct@example.com")] == [
        ("Sent", "me@example.com")
    ]
