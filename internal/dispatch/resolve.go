package dispatch

import (
	"net/http"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/pd"
)

// resolve works out which replicas may serve the request.
func (x *Exchange) resolve() *inference.Error {
	if x.probed != nil {
		return nil
	}
	view := x.d.fleet.View()
	if len(x.View.Model) > 0 {
		pool := view.Pool(x.View.Model)
		if pool == nil {
			return UnknownModel(view, x.View.Model)
		}
		x.Model, x.renamed = pool.Model.ID, pool.Model.ID != string(x.View.Model)
	}
	var err *inference.Error
	switch {
	case len(x.ResponseID) > 0:
		err = x.follow(view, x.ResponseID)
	case len(x.View.PreviousResponse) > 0:
		err = x.follow(view, x.View.PreviousResponse)
	case x.Model != "":
	case view.Only != nil:
		x.Model = view.Only.Model.ID
	case len(view.Any.Ready) == 0:
		err = x.noReplica()
	default:
		err = inference.Errorf(http.StatusBadRequest, "model_required", `The request must name a "model": several are served here. GET /v1/models lists them.`).About("model")
	}
	x.claim.model, x.claim.length = x.Model, 0
	c, pool := &x.claim, view.PoolOf(x.Model)
	if err != nil || c.choosy() {
		return err
	}
	if err := x.checkSplit(pool); err != nil {
		return err
	}
	c.session = sessionKey(x.Key, x.Model, x.Session)
	if c.survey == nil && (x.settings.cachesCount() || c.split && x.settings.LocalPrefill > 0) {
		c.survey = x.takeSurvey(pool)
	}
	return x.checkLength(pool)
}

// UnknownModel is the error for a model that no replica has reported.
func UnknownModel(view *fleet.View, model []byte) *inference.Error {
	if len(view.Any.Ready) == 0 {
		return inference.Errorf(http.StatusServiceUnavailable, causeNoReplica, "No replica is ready.")
	}
	err := inference.Errorf(http.StatusNotFound, causeUnknownModel, "The model %.200q does not exist. GET /v1/models lists those that do.", model)
	if view.Starting > 0 {
		err.Message += " Some replicas are still starting, and their models are not known yet."
	}
	return err.About("model")
}

// follow pins the request to the replica that holds a stored response.
func (x *Exchange) follow(view *fleet.View, id []byte) *inference.Error {
	stored, known := x.findResponse(id)
	if !known && x.Key == "" {
		// It may date from before this router started. With no keys there is no owner to protect.
		x.claim.searching = true
		return nil
	}
	// Another key's response looks just like one that does not exist.
	if x.claim.holder = view.At(stored.url); x.claim.holder == nil || stored.key != x.Key {
		err := inference.Errorf(http.StatusNotFound, "response_not_found", "No stored response has the id %.200q.", id)
		if len(x.ResponseID) == 0 {
			err.Param = "previous_response_id"
		}
		return err
	}
	if x.Model == "" {
		x.Model = stored.model
	}
	for _, holder := range view.Healthy(x.claim.holder) {
		if protocol := holder.Facts.Protocol; x.Route.API == inference.Responses && protocol != nil && !protocol.Traits().ServesWhole {
			return cannotDisaggregate(protocol.Check(pd.Responses, x.View.Body))
		}
	}
	return nil
}
