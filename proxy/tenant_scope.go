package proxy

import (
	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/tenant"
)

// confine keeps a request within its tenant's cache and priority, where there are several tenants.
func (o *outbound) confine(tenants *tenant.Roster) (err *inference.Error) {
	if !tenants.Several || o.routed.Pin != nil || o.routed.Continues != nil {
		return nil
	}
	name := o.routed.Tenant
	o.header, err = o.view.Confine(&o.scope, tenants.Namespace(name), tenants.For(name).Priority == tenant.High, o.header)
	return err
}
