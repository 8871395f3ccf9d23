package main

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// addIndexes indexes the cache by every field that Karpenter's controllers list by.
func addIndexes(ctx context.Context, cache client.FieldIndexer) error {
	return errors.Join(
		index(ctx, cache, &corev1.Pod{}, "spec.nodeName", func(p *corev1.Pod) string { return p.Spec.NodeName }),
		index(ctx, cache, &corev1.Node{}, "spec.providerID", func(n *corev1.Node) string { return n.Spec.ProviderID }),
		index(ctx, cache, &storagev1.VolumeAttachment{}, "spec.nodeName", func(a *storagev1.VolumeAttachment) string {
			return a.Spec.NodeName
		}),
		index(ctx, cache, &karpv1.NodeClaim{}, "status.providerID", func(c *karpv1.NodeClaim) string { return c.Status.ProviderID }),
		indexClass(ctx, cache, &karpv1.NodeClaim{}, "spec", func(c *karpv1.NodeClaim) *karpv1.NodeClassReference {
			return c.Spec.NodeClassRef
		}),
		indexClass(ctx, cache, &karpv1.NodePool{}, "spec.template.spec", func(p *karpv1.NodePool) *karpv1.NodeClassReference {
			return p.Spec.Template.Spec.NodeClassRef
		}),
	)
}

func index[T client.Object](ctx context.Context, cache client.FieldIndexer, kind T, field string, read func(T) string) error {
	return cache.IndexField(ctx, kind, field, func(object client.Object) []string { return []string{read(object.(T))} })
}

func indexClass[T client.Object](
	ctx context.Context, cache client.FieldIndexer, kind T, parent string, class func(T) *karpv1.NodeClassReference,
) error {
	return errors.Join(
		index(ctx, cache, kind, parent+".nodeClassRef.group", func(object T) string { return class(object).Group }),
		index(ctx, cache, kind, parent+".nodeClassRef.kind", func(object T) string { return class(object).Kind }),
		index(ctx, cache, kind, parent+".nodeClassRef.name", func(object T) string { return class(object).Name }),
	)
}
