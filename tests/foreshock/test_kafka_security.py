"""SASL and TLS, against a broker that demands them."""

import asyncio

import pytest
import trustme
from aiokafka.protocol.admin import CreateAclsRequest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from streams.kafka.cluster import Cluster
from streams.kafka.security import Security
from tests.product import foreshock
from tests.records import review, write_lines
from tests.servers import free_port, wait_for
from tests.servers.kafka import running_kafka
from tests.servers.tokens import running_issuer

PASSWORD = "correct-horse-battery"
# Kafka's own numbers for what an ACL names.
TOPIC, GROUP, PREFIXED, READ, WRITE, CREATE, ALLOW = 2, 3, 4, 3, 4, 5, 3


@pytest.fixture(scope="module")
def issuer():
    with running_issuer("monitor", PASSWORD) as running:
        yield running


async def grant(broker, resource, prefix, operations):
    async with Cluster((broker.address,)).admin() as admin:
        for operation in operations:
            acl = resource, prefix, PREFIXED, "User:monitor", "*", operation, ALLOW
            [(error, message)] = (await admin._send_request(CreateAclsRequest(*acl))).creation_responses
            assert not error, message


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, issuer):
    """Settings for each way to sign in. Whoever bears a token has only the rights that the docs list."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("worker").private_key_and_cert_chain_pem.write_to_path(folder / "client.pem")
    certificate = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "broker.pem").write_bytes(pkcs8 + certificate.cert_chain_pems[0].bytes())
    sasl, mutual = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"

    def adjust(properties):
        oauth = "org.apache.kafka.common.security.oauthbearer"
        more = f",SASL_SSL://{sasl},SSL://{mutual}"
        return properties | {
            "listeners": properties["listeners"] + more,
            "advertised.listeners": properties["advertised.listeners"] + more,
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "ca.pem",
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": f"{oauth}.OAuthBearerLoginModule required;",
            "listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class": (
                f"{oauth}.OAuthBearerValidatorCallbackHandler"
            ),
            # With this, the broker ends each connection when its token expires.
            "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "sasl.oauthbearer.jwks.endpoint.url": issuer.url,
            "sasl.oauthbearer.expected.audience": "kafka",
            "sasl.oauthbearer.expected.issuer": "tests",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "ssl.principal.mapping.rules": "RULE:^.*$/worker/",
            "super.users": "User:ANONYMOUS;User:worker",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
        }

    trust = {"kafka_security__ca_file": folder / "ca.pem"}
    client = {"username": "monitor", "password": PASSWORD, "token_url": issuer.url, "scope": "kafka"}
    (folder / "token").write_text(issuer.token("monitor", life_s=3_600) + "\n")
    java_options = [f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={issuer.url}"]
    with running_kafka(local=True, adjust=adjust, users={"worker": PASSWORD}, java_options=java_options) as broker:
        for prefix in "token_url", "token_file", "no_group":
            asyncio.run(grant(broker, TOPIC, f"{prefix}.", [READ, WRITE, CREATE]))
            asyncio.run(grant(broker, GROUP, f"{prefix}-", [READ] if prefix != "no_group" else []))
        yield {
            "token_url": trust | {"kafka": sasl} | {f"kafka_security__{name}": v for name, v in client.items()},
            "token_file": trust | {"kafka": sasl, "kafka_security__token_file": folder / "token"},
            "password": trust
            | {"kafka": sasl, "kafka_security__username": "worker", "kafka_security__password": PASSWORD},
            "certificate": trust | {"kafka": mutual, "kafka_security__certificate_file": folder / "client.pem"},
        }


@pytest.mark.kafka
@pytest.mark.parametrize("proof", ["password", "certificate", "token_file"])
def test_records_go_in_and_results_come_out(guarded, proof, start_monitor, tmp_path):
    settings = guarded[proof] | {"topic_prefix": proof}
    worker = start_monitor(**settings)
    foreshock(tmp_path, "send", write_lines(tmp_path / "in.jsonl", [review()]), **settings)
    wait_for(lambda: worker.metric("foreshock_predictions_total") == 1, "the prediction")
    wait_for(lambda: worker.metric("foreshock_outbox_messages") == 0, "its publication")
    assert PASSWORD not in worker.log.read_text()


@pytest.mark.kafka
def test_a_worker_outlives_its_tokens(guarded, issuer, start_monitor, tmp_path):
    worker = start_monitor(**guarded["token_url"], topic_prefix="token_url")
    wait_for(lambda: len(issuer.grants) > 3, "the first tokens to expire")
    records = write_lines(tmp_path / "in.jsonl", [review()])
    foreshock(tmp_path, "send", records, **guarded["password"], topic_prefix="token_url")
    wait_for(lambda: worker.metric("foreshock_predictions_total") == 1, "the prediction")
    wait_for(lambda: worker.metric("foreshock_outbox_messages") == 0, "its publication")
    assert issuer.grants[0] == {"grant_type": "client_credentials", "scope": "kafka"}


@pytest.mark.kafka
def test_a_refused_client_and_a_missing_right_are_one_line_each(guarded, tmp_path):
    refused = guarded["token_url"] | {"kafka_security__password": "wrong"}
    assert "token_url answered 401" in foreshock(tmp_path, "check", status=1, **refused).stdout
    done = foreshock(tmp_path, "run", "--port", 0, status=1, **guarded["token_file"], topic_prefix="no_group")
    assert "refuses the group no_group-" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "settings",
    [
        {"mechanism": "OAUTHBEARER"},
        {"mechanism": "PLAIN", "token_file": "token"},
        {"token_url": "https://127.0.0.1"},
        {"token_url": "ftp://127.0.0.1", "username": "u", "password": "p"},
    ],
    ids=str,
)
def test_token_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(ValueError, match="token_url"):
        Security(**settings)


@pytest.mark.kafka
@pytest.mark.parametrize("fault", [{"kafka_security__password": PASSWORD + "?"}, {"kafka_security__ca_file": ""}])
def test_a_wrong_password_or_an_unknown_broker_is_one_line(guarded, fault, tmp_path):
    records = write_lines(tmp_path / "in.jsonl", [review()])
    [line] = foreshock(tmp_path, "send", records, status=1, **guarded["password"] | fault).stderr.splitlines()
    assert "kafka_security" in line
    assert PASSWORD not in line


def test_a_password_travels_in_the_clear_only_when_told_to():
    assert Security(username="u", password="p").client_options()["security_protocol"] == "SASL_SSL"
    assert Security(username="u", password="p", tls=False).client_options()["security_protocol"] == "SASL_PLAINTEXT"
