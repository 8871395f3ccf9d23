package main

import (
	"context"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/test/fixtures/day"
)

// watch calls seen for each add, update and delete of a kind, one at a time.
func watch(ctx context.Context, informers cache.Informers, kind client.Object, seen func(object client.Object, gone bool)) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { seen(object.(client.Object), false) },
		UpdateFunc: func(_, object any) { seen(object.(client.Object), false) },
		DeleteFunc: func(object any) {
			if last, is := object.(toolscache.DeletedFinalStateUnknown); is {
				object = last.Obj
			}
			seen(object.(client.Object), true)
		},
	})
	return err
}

// bill counts an instance from when its Machine or NodeClaim first names it until that object has gone.
func bill(meter *day.Meter, id, instanceType string, gone bool, now time.Time) {
	if id == "" || instanceType == "" {
		return
	}
	meter.Launched(id, instanceType, now)
	if gone {
		meter.Ended(id, now)
	}
}
