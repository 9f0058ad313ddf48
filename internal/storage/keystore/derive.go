package keystore

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
)

// Derive returns another secret, for one purpose.
func (s Secret) Derive(purpose string) Secret {
	key, _ := hkdf.Key(sha256.New, s[:], nil, purpose, len(s)) // only a bad length fails
	return Secret(key)
}

// Cipher returns AES-GCM with this key and random nonces.
func (s Secret) Cipher() cipher.AEAD {
	block, _ := aes.NewCipher(s[:])                // only a bad length fails
	aead, _ := cipher.NewGCMWithRandomNonce(block) // only another cipher fails
	return aead
}

// Sign returns the HMAC of a text, in characters that suit a URL or a header.
func (s Secret) Sign(text string) string {
	mac := hmac.New(sha256.New, s[:])
	mac.Write([]byte(text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
