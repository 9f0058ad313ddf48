package approval

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

// Webhook tells another service of each approval that is asked for or decided.
// Deliveries outlive a reload, and are signed as the Standard Webhooks convention has it.
type Webhook struct {
	url, secret      string
	includeArguments bool
	report           func(error)
	client           *http.Client
	firstRetry       time.Duration
}

const webhookAttempts = 6

// deliveries bounds those under way in the process.
var deliveries = make(chan struct{}, 256)

// NewWebhook returns a webhook whose failures go to report. Errors never hold the URL, which may be a credential.
func NewWebhook(address, secret string, includeArguments bool, report func(error)) (*Webhook, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, errors.New("the webhook's URL must begin with https:// or http://")
	}
	if secret == "" {
		return nil, errors.New("the webhook needs a secret to sign with")
	}
	client := &http.Client{
		// No proxy from the environment, which may be this one.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       10 * time.Second,
	}
	return &Webhook{address, secret, includeArguments, report, client, time.Second}, nil
}

type notice struct {
	Version  int     `json:"v"`
	Type     string  `json:"type"`
	Approval Request `json:"approval"`
}

// Send delivers in the background, and retries with growing pauses until the receiver takes it.
func (w *Webhook) Send(request Request) {
	if !w.includeArguments {
		request = request.withoutArguments()
	}
	select {
	case deliveries <- struct{}{}:
	default:
		w.report(fmt.Errorf("approval %s was not announced: too many deliveries are under way", request.ID))
		return
	}
	go func() {
		defer func() { <-deliveries }()
		payload, err := json.Marshal(notice{1, "approval." + string(request.Status), request})
		for attempt, retry := 0, err == nil; retry && attempt < webhookAttempts; attempt++ {
			if attempt > 0 {
				time.Sleep(w.firstRetry << (attempt - 1))
			}
			retry, err = w.post(request.ID+"-"+string(request.Status), payload)
		}
		if err != nil {
			w.report(fmt.Errorf("approval %s was not announced: %w", request.ID, err))
		}
	}()
}

func (w *Webhook) post(id string, payload []byte) (retry bool, err error) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, w.url, bytes.NewReader(payload))
	if err != nil {
		return false, errors.Unwrap(err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(w.secret))
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(payload)
	request.Header = http.Header{
		"Content-Type":      {"application/json"},
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	response, err := w.client.Do(request)
	if err != nil {
		return true, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if status := response.StatusCode; status >= http.StatusMultipleChoices {
		retry = status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
		return retry, fmt.Errorf("the webhook answered %d", status)
	}
	return false, nil
}
