//go:build e2e && linux

package kubernetes

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

const nodeName = "node"

// A kubelet stands in for the scheduler, the kubelet and the container runtime of one node. It runs each pod's
// only container as a process, probes it, stops it and reports on it. A pod that would be restarted fails the test.
type kubelet struct {
	t           *testing.T
	api         api
	lastAddress netip.Addr
	pods        map[string]*runningPod // by UID
}

type runningPod struct {
	*container
	startup, liveness, readiness prober
	reported                     string    // the last status that the API server took
	deleted                      time.Time // when the pod was first seen to be terminating
	signalled                    bool
}

func startKubelet(t *testing.T, c *controlPlane) {
	t.Helper()
	kit.Must(t, c.call(http.MethodPost, "/api/v1/nodes", object{"metadata": object{"name": nodeName}}, nil))
	k := &kubelet{t: t, api: c.api, lastAddress: nodeAddress, pods: map[string]*runningPod{}}
	t.TempDir() // Its removal must follow the pods' end.
	t.Cleanup(func() {
		for _, running := range k.pods {
			running.kill()
		}
	})
	repeat(t, 250*time.Millisecond, k.syncAll)
}

func (k *kubelet) syncAll() {
	var pods corev1.PodList
	if k.api.get("/api/v1/pods", &pods) != nil {
		return // Pods run on while the API server is away.
	}
	for _, pod := range pods.Items {
		if err := k.sync(&pod); err != nil {
			k.t.Logf("pod %s, to be tried again: %v", pod.Name, err)
		}
	}
}

func (k *kubelet) sync(pod *corev1.Pod) error {
	running := k.pods[string(pod.UID)]
	switch {
	case pod.Spec.NodeName == "":
		return k.api.call(http.MethodPost, podPath(pod)+"/binding", object{"metadata": object{"name": pod.Name}, "target": object{"name": nodeName}}, nil)
	case pod.DeletionTimestamp != nil && (running == nil || !running.running()):
		if running != nil && !running.ProcessState.Success() {
			k.t.Errorf("pod %s stopped with %v:\n%s", pod.Name, running.ProcessState, readLog(pod.Name))
		}
		return k.api.call(http.MethodDelete, podPath(pod)+"?gracePeriodSeconds=0", nil, nil)
	case running == nil:
		started, err := startContainer(k.api, pod, k.t.TempDir(), k.lastAddress.Next().String())
		if err == nil {
			k.lastAddress, k.pods[string(pod.UID)] = k.lastAddress.Next(), &runningPod{container: started}
		}
		return err
	case pod.DeletionTimestamp != nil:
		running.terminate(pod)
	}
	phase, ready, err := running.observe(pod)
	status := fmt.Sprint(phase, ready, err)
	if status != running.reported {
		if err != nil {
			k.t.Errorf("pod %s would be restarted: %v\n%s", pod.Name, err, readLog(pod.Name))
		}
		if err := k.report(pod, running.ip, phase, ready); err != nil {
			return err
		}
		running.reported = status
	}
	return running.writeHosts(k.api, pod.Namespace)
}

func (k *kubelet) report(pod *corev1.Pod, ip string, phase corev1.PodPhase, ready bool) error {
	condition := object{"type": corev1.PodReady, "status": corev1.ConditionFalse, "lastTransitionTime": time.Now().UTC().Format(time.RFC3339)}
	if ready {
		condition["status"] = corev1.ConditionTrue
	}
	status := object{"phase": phase, "podIP": ip, "podIPs": []object{{"ip": ip}}, "conditions": []object{condition}}
	return k.api.call(http.MethodPatch, podPath(pod)+"/status", object{"status": status}, nil)
}

// terminate follows the pod's preStop sleep and its grace period, which a second deletion may shorten.
func (r *runningPod) terminate(pod *corev1.Pod) {
	if r.deleted.IsZero() {
		r.deleted = time.Now()
	}
	grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
	var preStop time.Duration
	if hooks := pod.Spec.Containers[0].Lifecycle; hooks != nil {
		preStop = time.Duration(hooks.PreStop.Sleep.Seconds) * time.Second
	}
	switch elapsed := time.Since(r.deleted); {
	case !r.signalled && elapsed >= min(preStop, grace):
		_ = r.Process.Signal(syscall.SIGTERM) // It may have ended.
		r.signalled = true
	case elapsed > grace && preStop < grace:
		r.kill()
	}
}

func (r *runningPod) observe(pod *corev1.Pod) (phase corev1.PodPhase, ready bool, restart error) {
	spec := &pod.Spec.Containers[0]
	switch {
	case r.running():
	case pod.Spec.RestartPolicy != corev1.RestartPolicyNever && !r.signalled:
		return corev1.PodRunning, false, errors.New(r.ProcessState.String())
	case r.ProcessState.Success():
		return corev1.PodSucceeded, false, nil
	default:
		return corev1.PodFailed, false, nil
	}
	if !r.startup.passing {
		return corev1.PodRunning, false, r.startup.probe(spec, spec.StartupProbe, r.ip)
	}
	_ = r.readiness.probe(spec, spec.ReadinessProbe, r.ip) // A failed readiness probe restarts nothing.
	return corev1.PodRunning, r.readiness.passing, r.liveness.probe(spec, spec.LivenessProbe, r.ip)
}

// A prober holds the state of one HTTP probe.
type prober struct {
	passing  bool
	failures int32
	next     time.Time
	verdict  error
}

// probe sends the probe if it is due, and returns an error while the failures are at their threshold.
func (p *prober) probe(spec *corev1.Container, probe *corev1.Probe, ip string) error {
	if probe == nil {
		p.passing = true
		return nil
	}
	if time.Now().Before(p.next) {
		return p.verdict
	}
	p.next = time.Now().Add(time.Duration(probe.PeriodSeconds) * time.Second)
	port := probe.HTTPGet.Port.String()
	for _, named := range spec.Ports {
		if named.Name == port {
			port = strconv.Itoa(int(named.ContainerPort))
		}
	}
	target := podAPI(ip, port, "")
	target.client = &http.Client{Transport: podClient.Transport, Timeout: time.Duration(probe.TimeoutSeconds) * time.Second}
	err := target.get(probe.HTTPGet.Path, nil)
	if err == nil {
		p.passing, p.failures, p.verdict = true, 0, nil
		return nil
	}
	p.failures++
	if p.failures >= probe.FailureThreshold {
		p.passing, p.verdict = false, err
	}
	return p.verdict
}
