// The flags that say whom to trust and how to authenticate.

package main

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

var (
	authority = flag.String("authority", "", "a PEM file with the CA to trust")
	keystore  = flag.String("keystore", "", "a PEM file with the client's key and certificate")
	mechanism = flag.String("mechanism", "", "the SASL mechanism")
	user      = flag.String("user", "", "the SASL user")
	password  = flag.String("password", "", "that user's password")
)

func securityOptions() ([]kgo.Opt, error) {
	trusted, err := os.ReadFile(*authority)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(trusted)
	if *keystore != "" {
		certificate, err := tls.LoadX509KeyPair(*keystore, *keystore)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	options := []kgo.Opt{kgo.DialTLSConfig(config)}
	switch *mechanism {
	case "":
		return options, nil
	case "PLAIN":
		return append(options, kgo.SASL(plain.Auth{User: *user, Pass: *password}.AsMechanism())), nil
	case "SCRAM-SHA-256":
		return append(options, kgo.SASL(scram.Auth{User: *user, Pass: *password}.AsSha256Mechanism())), nil
	case "SCRAM-SHA-512":
		return append(options, kgo.SASL(scram.Auth{User: *user, Pass: *password}.AsSha512Mechanism())), nil
	}
	return nil, fmt.Errorf("%q is no mechanism", *mechanism)
}
