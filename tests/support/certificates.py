"""Throwaway certificate authorities, and the certificates that they sign."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM
LOOPBACK = x509.IPAddress(ip_address("127.0.0.1"))
DAY = timedelta(days=1)


@dataclass(frozen=True)
class Identity:
    """The files of a certificate, of its key and of the CA that signed it."""

    certificate: Path
    key: Path
    ca: Path


class Authority:
    def __init__(self, folder, name):
        self.folder, self.name = folder, name
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.path = folder / f"{name}.pem"
        self._sign(self.path, name, self.key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name, host=LOOPBACK, password=None):
        key = ec.generate_private_key(ec.SECP256R1())
        files = Identity(self.folder / f"{name}.pem", self.folder / f"{name}.key", self.path)
        self._sign(files.certificate, name, key, x509.SubjectAlternativeName([host]))
        lock = (
            serialization.BestAvailableEncryption(password.encode())
            if password
            else serialization.NoEncryption()
        )
        files.key.write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, lock))
        files.key.chmod(0o600)
        return files

    def revocation_list(self, path, *revoked):
        now = datetime.now(UTC)
        crl = x509.CertificateRevocationListBuilder().issuer_name(named(self.name))
        for identity in revoked:
            serial = x509.load_pem_x509_certificate(identity.certificate.read_bytes()).serial_number
            entry = x509.RevokedCertificateBuilder(serial, now - DAY)
            crl = crl.add_revoked_certificate(entry.build())
        crl = crl.last_update(now - DAY).next_update(now + DAY)
        path.write_bytes(crl.sign(self.key, hashes.SHA256()).public_bytes(PEM))
        return path

    def _sign(self, path, name, key, extension):
        now = datetime.now(UTC)
        certificate = (
            x509.CertificateBuilder()
            .issuer_name(named(self.name))
            .subject_name(named(name))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - DAY)
            .not_valid_after(now + DAY)
            .add_extension(extension, critical=False)
            .sign(self.key, hashes.SHA256())
        )
        path.write_bytes(certificate.public_bytes(PEM))


def named(name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
