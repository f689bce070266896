# shellcheck shell=bash
# For the tests of connecting: a PostgreSQL server with certificates of several kinds, and roles that log in in several ways.

.ci/postgres.sh start connections 25452 >/dev/null
UNSTALE_TEST_CERTIFICATES=${UNSTALE_CI_CACHE:-/var/tmp/unstale-ci}/clusters/connections/data
(
    openssl=${UNSTALE_CI_CACHE:-/var/tmp/unstale-ci}/postgres/bin/openssl
    cd "$UNSTALE_TEST_CERTIFICATES" || exit

    # certificate NAME COMMON_NAME ISSUER OPTION...   writes NAME.key, and NAME.crt with its issuer's chain after it
    certificate() {
        local issuer=()
        [[ $3 == self ]] || issuer=(-CA "$3.crt" -CAkey "$3.key")
        "$openssl" req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -quiet \
            -subj "/CN=$2" -keyout "$1.key" -out "$1.crt" "${issuer[@]}" "${@:4}"
        [[ $3 == self ]] || cat "$3.crt" >>"$1.crt"
    }
    authority=(-addext "basicConstraints=critical,CA:TRUE")
    leaf=(-addext "basicConstraints=critical,CA:FALSE")

    certificate root root self "${authority[@]}"
    certificate impostor root self "${authority[@]}"
    certificate middle middle root "${authority[@]}"
    certificate constrained constrained self "${authority[@]}" -addext "nameConstraints=permitted;DNS:other.test"
    certificate self_signed db.test self "${authority[@]}"
    certificate alternative other.test root "${leaf[@]}" -addext "subjectAltName=DNS:db.test"
    certificate misnamed db.test root "${leaf[@]}" -addext "subjectAltName=DNS:other.test"
    certificate common_name db.test root "${leaf[@]}"
    certificate wildcard '*.test' root "${leaf[@]}"
    certificate marked db.test root "${authority[@]}"
    certificate for_clients db.test root "${authority[@]}" -addext "extendedKeyUsage=clientAuth"
    certificate outside db.test constrained "${leaf[@]}"
    certificate v1 db.test root -x509v1
    certificate v1_deep db.test middle -x509v1
    certificate v1_of_leaf db.test misnamed -x509v1
    certificate v1_expired db.test root -x509v1 -not_before 20200101000000Z -not_after 20200102000000Z
    certificate client certified root -x509v1
    chown --reference=. ./*.crt ./*.key

    echo "ssl_ca_file = 'root.crt'" >>postgresql.conf
    sed -i -e '1i hostssl all certified samehost cert\nhost all certified samehost reject' \
        -e '1i hostssl all plain samehost reject\nhost all guarded samehost scram-sha-256' pg_hba.conf
)
UNSTALE_TEST_CONNECTIONS=$(.ci/postgres.sh restart connections)
export UNSTALE_TEST_CONNECTIONS UNSTALE_TEST_CERTIFICATES
