package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/internal/words"
)

// removalTimeout allows for EC2, which takes a few minutes to shut an instance down.
const removalTimeout = 5 * time.Minute

// trial launches one node through the controller, runs a pod on it, and removes it.
type trial struct {
	client   client.WithWatch
	timeout  time.Duration
	image    string
	progress io.Writer

	// machine is the latest that was seen.
	machine  *v1alpha1.Machine
	pod      *corev1.Pod
	changes  watch.Interface
	findings []finding
}

func (t *trial) run(ctx context.Context, f *facts) []finding {
	plan, err := planTrial(f, t.timeout)
	if err != nil {
		return []finding{stagePlan.failed(err)}
	}
	t.machine = plan.machine
	o := plan.offering
	price := words.Dollars(o.Price)
	if o.Type.Windows {
		price = "an estimated " + price // The trial is planned with built-in prices, which are for Linux.
	} else {
		price = "about " + price
	}
	t.note(stagePlan.topic().is(statusOK, "%s %s in %s, at %s an hour", o.CapacityType, o.Type.Name, o.Zone, price))
	fmt.Fprintf(t.progress, "Launching the Machine %s. If it takes all of %s, the instance costs up to about %s.\n",
		t.machine.Name, t.timeout, words.Dollars(plan.highestPrice*(t.timeout+trialGrace).Hours()))

	proving, cancel := context.WithTimeoutCause(ctx, t.timeout, fmt.Errorf("it timed out after %s", t.timeout))
	defer cancel()
	switch failedAt, err := t.prove(proving, f.controller.value); {
	case err != nil && ctx.Err() != nil:
		t.note(failedAt.topic().notChecked(errors.New("the command was interrupted")))
	case err != nil:
		t.note(failedAt.failed(err))
	}
	if t.changes != nil {
		t.changes.Stop()
	}
	t.note(t.remove(context.WithoutCancel(ctx)))
	return t.findings
}

func (t *trial) note(found finding) {
	t.findings = append(t.findings, found)
	if found.Status == statusOK {
		fmt.Fprintf(t.progress, "%s: %s\n", found.Subject, found.Message)
	}
}

// prove returns the stage at which it failed, if it did.
func (t *trial) prove(ctx context.Context, c *controller) (stage, error) {
	if err := t.create(ctx); err != nil {
		return stageRequest, err
	}
	for _, s := range machineStages {
		for !t.machine.Is(s.condition) {
			if hasEnded(t.machine) {
				return s, errors.New(s.cause(t.machine))
			}
			if err := t.awaitChange(ctx); err != nil {
				return s, fmt.Errorf("%s, and %w", s.cause(t.machine), err)
			}
		}
		t.note(s.passed(t.machine))
	}
	return stagePod, t.runPod(ctx, c)
}

// create watches first, since the controller deletes a refused Machine, and with it the cause, at once.
func (t *trial) create(ctx context.Context) error {
	if err := t.watch(ctx); err != nil {
		return err
	}
	// An older CRD would drop the field by which the controller ends the trial.
	return describing("creating the Machine", t.client.Create(ctx, t.machine, client.FieldValidation(metav1.FieldValidationStrict)))
}

func (t *trial) watch(ctx context.Context) (err error) {
	t.changes, err = t.client.Watch(ctx, &v1alpha1.MachineList{}, client.MatchingFields{"metadata.name": t.machine.Name})
	return describing("watching the Machine", err)
}

func (t *trial) awaitChange(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case event, open := <-t.changes.ResultChan():
		if machine, isMachine := event.Object.(*v1alpha1.Machine); isMachine {
			t.machine = machine
			if event.Type == watch.Deleted {
				machine.DeletionTimestamp = new(metav1.Now())
			}
		}
		if !open && ctx.Err() == nil { // API servers end watches.
			return t.watch(ctx)
		}
	}
	return context.Cause(ctx)
}

func (t *trial) runPod(ctx context.Context, c *controller) error {
	t.pod = podFor(t.machine, c, t.image)
	if err := t.client.Create(ctx, t.pod); err != nil {
		return describing("creating the pod", err)
	}
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		if err := t.client.Get(ctx, client.ObjectKeyFromObject(t.pod), t.pod); err != nil {
			return false, err
		}
		return t.pod.Status.Phase != corev1.PodPending, nil
	})
	name := t.pod.Namespace + "/" + t.pod.Name
	switch phase := t.pod.Status.Phase; {
	case phase == corev1.PodRunning || phase == corev1.PodSucceeded:
		t.note(stagePod.topic().is(statusOK, "The pod %s ran on it", name))
		return nil
	case err != nil:
		return fmt.Errorf("the pod %s has not run: %s, and %w", name, podState(t.pod), cmp.Or(context.Cause(ctx), err))
	}
	return fmt.Errorf("the pod %s failed: %s", name, podState(t.pod))
}

// remove deletes the Machine even if its creation failed, since only the reply may have been lost.
func (t *trial) remove(ctx context.Context) finding {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	fmt.Fprintln(t.progress, "Removing the node. If you stop waiting, the controller finishes that.")
	if t.pod != nil {
		_ = t.client.Delete(ctx, t.pod) // The drain takes it otherwise.
	}
	err := t.client.Delete(ctx, t.machine)
	if t.machine.UID == "" && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
		return stageRemoval.topic().is(statusOK, "Nothing was launched")
	}
	if err == nil {
		err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
			return apierrors.IsNotFound(t.client.Get(ctx, client.ObjectKeyFromObject(t.machine), t.machine)), nil
		})
	}
	switch {
	case client.IgnoreNotFound(err) == nil:
		return stageRemoval.topic().is(statusOK, "The Machine is gone, and nothing of it is still paid for")
	case t.machine.IsShuttingDown():
		return stageRemoval.topic().is(statusOK, "The instance is shutting down, and costs nothing more")
	}
	return stageRemoval.topic().is(statusFailed, "The Machine %s is still there: %v", t.machine.Name, err).
		fix("The controller keeps trying. See what it waits for.", "kubectl", "describe", "machines."+v1alpha1.Group, t.machine.Name)
}
