package refresh

import (
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/action"
)

// A family is the classes for tools whose slug has one of its nouns.
type family struct {
	nouns               string
	read, write, delete action.Class
}

// families go from the most sensitive down, and the first that fits is taken.
var families = []family{
	{"SECRET TOKEN KEY CREDENTIAL PASSWORD", action.CredentialRead, "credential.write", "credential.write"},
	{"ACL PERMISSION ROLE INVITE INVITATION COLLABORATOR MEMBER MEMBERSHIP SHARE SHARING ACCESS", "document.read", action.PermissionChange, action.PermissionChange},
	{"PAYMENT CHARGE INVOICE REFUND PAYOUT STRIPE", "payment.read", "payment.transfer", "payment.cancel"},
	{"WEBHOOK WATCH REMINDER NOTIFICATION", "document.read", action.NotificationManage, action.NotificationManage},
	{"ISSUE TICKET", "issue.read", "issue.write", "issue.write"},
	{"REPO REPOSITORY COMMIT BRANCH PULL GITHUB GITLAB", "code.read", "code.write", "code.destructive"},
	{"CALENDAR GOOGLECALENDAR MEETING", "calendar.read", "calendar.update", "calendar.delete"},
	{"MAIL EMAIL MESSAGE CHANNEL SMS GMAIL SLACK", "communication.external.read", action.ExternalSend, "communication.external.delete"},
	{"CUSTOMER CONTACT LEAD DEAL", "customer.read", "customer.write", "customer.write"},
	{"FILE FOLDER", action.FilesystemRead, action.FilesystemWrite, action.FilesystemDelete},
}

var documents = family{"", "document.read", "document.write", "document.delete"}

// suggestClass guesses from the words of a slug and Composio's hints. It is a start for a reviewer, no more.
func suggestClass(slug string, tags []string) action.Class {
	words := strings.Split(slug, "_")
	mentions := func(list string) bool {
		return slices.ContainsFunc(strings.Fields(list), func(word string) bool {
			return slices.Contains(words, word) || slices.Contains(words, word+"S")
		})
	}
	family := documents
	for _, candidate := range families {
		if mentions(candidate.nouns) {
			family = candidate
			break
		}
	}
	switch {
	case slices.Contains(tags, "destructiveHint"), mentions("DELETE REMOVE TRASH CLEAR PURGE"):
		return family.delete
	case mentions("CREATE UPDATE SET ADD SEND"):
		return family.write
	case slices.Contains(tags, "readOnlyHint"), mentions("GET LIST FETCH FIND SEARCH RETRIEVE READ"):
		return family.read
	default:
		return family.write
	}
}
