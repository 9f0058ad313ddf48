// Package action is the vocabulary that every stage shares: what a request
// does (actions and their classes) and why one is refused.
package action

import (
	"slices"
	"strings"
)

// Class says what kind of thing an action does. It is the Cedar action's id.
type Class string

// The classes that the proxy itself assigns or looks for. Catalogs may use any in Classes.
const (
	PermissionChange   Class = "account.permission.change"
	CredentialRead     Class = "credential.read"
	ExternalSend       Class = "communication.external.send"
	FilesystemRead     Class = "filesystem.read"
	FilesystemWrite    Class = "filesystem.write"
	FilesystemDelete   Class = "filesystem.delete"
	NetworkConnect     Class = "network.connect"
	NotificationManage Class = "notification.manage"
	SystemExecute      Class = "system.execute"
	ToolUnknown        Class = "tool.unknown"
	WebFetch           Class = "web.fetch"
)

// Classes lists every class, sorted.
var Classes = []Class{
	PermissionChange,
	"browser.purchase",
	"calendar.create", "calendar.delete", "calendar.read", "calendar.update",
	"code.destructive", "code.merge", "code.read", "code.review.read", "code.review.submit", "code.write",
	"communication.external.delete", "communication.external.draft", "communication.external.filter",
	"communication.external.manage", "communication.external.read", ExternalSend,
	"communication.internal.send",
	CredentialRead, "credential.write",
	"customer.read", "customer.write",
	"data.delete", "data.read", "data.write",
	"document.delete", "document.read", "document.schema.write", "document.write",
	FilesystemDelete, FilesystemRead, FilesystemWrite,
	"issue.read", "issue.write",
	"memory.cross_namespace.read", "memory.cross_namespace.write",
	NetworkConnect,
	NotificationManage,
	"payment.cancel", "payment.catalog.write", "payment.dispute", "payment.method.manage", "payment.method.setup",
	"payment.payout", "payment.purchase", "payment.read", "payment.refund", "payment.subscription",
	"payment.tax", "payment.transfer",
	"repo.admin", "repo.lifecycle",
	"security.alert.read",
	SystemExecute, "system.install",
	ToolUnknown,
	WebFetch, "web.read",
}

// Valid reports whether c is one of Classes.
func (c Class) Valid() bool {
	_, found := slices.BinarySearch(Classes, c)
	return found
}

// IsRead reports whether c only discloses.
func (c Class) IsRead() bool { return strings.HasSuffix(string(c), ".read") }

// IsWrite reports whether c changes something. A tunnel is neither a read nor a write.
func (c Class) IsWrite() bool { return !c.IsRead() && c != NetworkConnect }

// IsDelete reports whether c destroys something. Every such class is also a write.
func (c Class) IsDelete() bool {
	return strings.HasSuffix(string(c), ".delete") || c == "code.destructive"
}
