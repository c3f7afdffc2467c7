//go:build e2e && linux

package kubernetes

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
)

// A container is warmgate as the pod's user, with no capability, in a read-only root that holds only its volumes.
type container struct {
	*process
	root, ip, hosts string
}

func startContainer(a api, pod *corev1.Pod, root, ip string) (*container, error) {
	c := &container{root: root, ip: ip}
	spec := pod.Spec.Containers[0]
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(root, "warmgate"), program, 0o500); err != nil {
		return nil, err
	}
	if err := c.writeHosts(a, pod.Namespace); err != nil {
		return nil, err
	}
	if err := c.mountVolumes(a, pod); err != nil {
		return nil, err
	}

	cmd := exec.Command("/warmgate", spec.Args...)
	cmd.Dir = "/"
	cmd.Env = []string{"HOSTNAME=" + pod.Name, "KUBERNETES_SERVICE_HOST=" + apiHost, "KUBERNETES_SERVICE_PORT=" + apiPort}
	for _, variable := range spec.Env {
		if variable.ValueFrom != nil {
			variable.Value = c.field(pod, variable.ValueFrom.FieldRef)
		}
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
		for i, arg := range cmd.Args {
			cmd.Args[i] = strings.ReplaceAll(arg, "$("+variable.Name+")", variable.Value)
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Chroot:      root,
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: int(*pod.Spec.SecurityContext.RunAsUser), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: int(*pod.Spec.SecurityContext.RunAsGroup), Size: 1}},
	}
	c.process, err = spawn(pod.Name, cmd)
	return c, err
}

func (c *container) field(pod *corev1.Pod, ref *corev1.ObjectFieldSelector) string {
	return map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "status.podIP": c.ip}[ref.FieldPath]
}

func (c *container) mountVolumes(a api, pod *corev1.Pod) error {
	var writable []string
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		target := filepath.Join(c.root, mount.MountPath)
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		files, err := c.volumeFiles(a, pod, volume)
		if err != nil {
			return err
		}
		if mount.SubPath != "" {
			files = map[string]string{"": files[mount.SubPath]}
		} else if err := os.MkdirAll(target, 0o700); err != nil {
			return err
		}
		if volume.EmptyDir != nil && !mount.ReadOnly {
			writable = append(writable, target)
		}
		for name, text := range files {
			if err := writeFile(filepath.Join(target, name), text); err != nil {
				return err
			}
		}
	}
	return filepath.WalkDir(c.root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || slices.Contains(writable, path) {
			return err
		}
		return os.Chmod(path, 0o500)
	})
}

func (c *container) volumeFiles(a api, pod *corev1.Pod, volume corev1.Volume) (map[string]string, error) {
	var sources []corev1.VolumeProjection
	if volume.Projected != nil {
		sources = volume.Projected.Sources
	} else if volume.ConfigMap != nil {
		sources = append(sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: volume.ConfigMap.LocalObjectReference}})
	}
	files := map[string]string{}
	for _, source := range sources {
		if err := c.project(a, pod, source, files); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (c *container) project(a api, pod *corev1.Pod, source corev1.VolumeProjection, files map[string]string) (err error) {
	switch {
	case source.ConfigMap != nil:
		var configMap corev1.ConfigMap
		err = a.get(corePath(pod.Namespace, "configmaps", source.ConfigMap.Name), &configMap)
		for key, text := range configMap.Data {
			// The only edit to what the chart made: pods share a network here, so each listens on its own address.
			files[key] = strings.ReplaceAll(text, "listen: :", "listen: "+c.ip+":")
		}
	case source.Secret != nil:
		var secret corev1.Secret
		err = a.get(corePath(pod.Namespace, "secrets", source.Secret.Name), &secret)
		for _, item := range source.Secret.Items {
			files[item.Path] = string(secret.Data[item.Key])
		}
	case source.ServiceAccountToken != nil:
		files[source.ServiceAccountToken.Path], err = a.accountToken(pod.Namespace, pod.Spec.ServiceAccountName)
	case source.DownwardAPI != nil:
		for _, item := range source.DownwardAPI.Items {
			files[item.Path] = c.field(pod, item.FieldRef)
		}
	}
	return err
}

func (a api) accountToken(namespace, account string) (string, error) {
	var reply struct{ Status struct{ Token string } }
	err := a.call(http.MethodPost, corePath(namespace, "serviceaccounts", account)+"/token", object{}, &reply)
	return reply.Status.Token, err
}

// writeHosts stands in for the cluster's DNS, for the headless Services of the routers' namespace.
func (c *container) writeHosts(a api, namespace string) error {
	var services corev1.ServiceList
	if namespace == routerNamespace {
		if err := a.get(corePath(namespace, "services", ""), &services); err != nil {
			return err
		}
	}
	lines := []string{"127.0.0.1 localhost\n"}
	for _, service := range services.Items {
		if service.Spec.ClusterIP != corev1.ClusterIPNone {
			continue
		}
		endpoints, err := a.endpoints(namespace, service.Name)
		if err != nil {
			return err
		}
		for _, e := range endpoints {
			lines = append(lines, fmt.Sprintln(e.ip, service.Name))
		}
	}
	slices.Sort(lines)
	if hosts := strings.Join(lines, ""); hosts != c.hosts {
		path := filepath.Join(c.root, "etc/hosts")
		if err := writeFile(path+".new", hosts); err != nil {
			return err
		}
		c.hosts = hosts
		return os.Rename(path+".new", path)
	}
	return nil
}
