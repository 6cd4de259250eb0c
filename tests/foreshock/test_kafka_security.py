"""SASL and TLS, against a broker that demands them."""

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from streams.kafka.security import Security
from tests.product import foreshock
from tests.records import review, write_lines
from tests.servers import free_port, wait_for
from tests.servers.kafka import running_kafka

PASSWORD = "correct-horse-battery"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """Settings for two listeners: one that takes a password, and one that takes a client certificate."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("worker").private_key_and_cert_chain_pem.write_to_path(folder / "client.pem")
    certificate = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "broker.pem").write_bytes(pkcs8 + certificate.cert_chain_pems[0].bytes())
    sasl, mutual = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"

    def adjust(properties):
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
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
        }

    trust = {"kafka_security__ca_file": folder / "ca.pem"}
    with running_kafka(local=True, adjust=adjust, users={"worker": PASSWORD}):
        yield {
            "password": trust
            | {"kafka": sasl, "kafka_security__username": "worker", "kafka_security__password": PASSWORD},
            "certificate": trust | {"kafka": mutual, "kafka_security__certificate_file": folder / "client.pem"},
        }


@pytest.mark.kafka
@pytest.mark.parametrize("proof", ["password", "certificate"])
def test_records_go_in_and_results_come_out(guarded, proof, start_monitor, tmp_path):
    settings = guarded[proof] | {"topic_prefix": proof}
    worker = start_monitor(**settings)
    foreshock(tmp_path, "send", write_lines(tmp_path / "in.jsonl", [review()]), **settings)
    wait_for(lambda: worker.metric("foreshock_predictions_total") == 1, "the prediction")
    wait_for(lambda: worker.metric("foreshock_outbox_messages") == 0, "its publication")
    assert PASSWORD not in worker.log.read_text()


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
