package workloads

import (
	"fmt"
	"math"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/internal/testobjects"
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Kind is a sort of workload.
type Kind string

// The kinds of workload.
const (
	// Services are of skewed size, and some have a zone spread or keep to separate hosts.
	Services Kind = "services"
	// Uniform is one Deployment.
	Uniform Kind = "uniform"
	// Constrained is small groups, of which four in five have a spread or affinity rule.
	Constrained Kind = "constrained"
	// Distinct gives every pod a size of its own.
	Distinct Kind = "distinct"
	// GPUJobs are batch jobs, most with GPUs, for a second, tainted Provisioner.
	GPUJobs Kind = "gpu-jobs"
)

// Kinds lists them all.
func Kinds() []Kind { return []Kind{Services, Uniform, Constrained, Distinct, GPUJobs} }

var zones = []string{testobjects.ZoneA, testobjects.ZoneB, testobjects.ZoneC}

// Generate returns so many pending pods for an empty cluster, with three DaemonSets and a Provisioner of
// on-demand c, m and r types in three zones. The same arguments give the same workload.
func Generate(kind Kind, pods int, seed uint64) *Workload {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), total: pods, left: pods, Workload: &Workload{
		Provisioners: []*v1alpha1.Provisioner{provisioner("default", "c", "m", "r")},
		DaemonSets:   []*appsv1.DaemonSet{daemonSet("cni", 50, 64), daemonSet("proxy", 100, 128), daemonSet("logs", 100, 256)},
	}}
	add := map[Kind]func(){
		Services: g.addService, Uniform: g.addUniform, Constrained: g.addGroup, Distinct: g.addDistinct, GPUJobs: g.addJob,
	}[kind]
	if kind == GPUJobs {
		gpu := provisioner("gpu", "g", "p")
		gpu.Spec.Taints = []v1alpha1.Taint{{Key: string(catalog.ResourceNVIDIAGPU), Value: "true", Effect: corev1.TaintEffectNoSchedule}}
		g.Provisioners = append(g.Provisioners, gpu)
	}
	for g.left > 0 {
		add()
	}
	return g.Workload
}

type generator struct {
	*rand.Rand
	*Workload
	total, left int
}

func (g *generator) pick(values ...int64) int64 { return values[g.IntN(len(values))] }

// skewed follows a Pareto distribution: most are near the least, and a few are very large.
func (g *generator) skewed(least, most int) int {
	return int(min(float64(least)/math.Pow(1-g.Float64(), 1/1.1), float64(most)))
}

func (g *generator) addService() {
	cpu := g.pick(100, 100, 250, 250, 250, 500, 500, 500, 1000, 1000, 2000, 4000)
	least := max(2, int(math.Sqrt(float64(g.total))/12))
	d := g.add(g.skewed(least, max(least, g.total/10)), cpu, cpu*g.pick(1, 2, 2, 4, 4, 8)*1024/1000)
	if g.Float64() < 0.35 {
		spread(d, corev1.LabelTopologyZone)
	}
	if g.Float64() < 0.15 && *d.Spec.Replicas <= 30 {
		keepApart(d)
	}
}

func (g *generator) addUniform() { g.add(g.left, g.pick(500, 1000, 1500), g.pick(1024, 2048, 3072)) }

func (g *generator) addGroup() {
	d := g.add(1+g.IntN(9), g.pick(100, 250, 500, 1000, 1500), g.pick(128, 256, 512, 1024, 2048, 4096))
	switch len(g.Deployments) % 5 {
	case 1:
		spread(d, corev1.LabelTopologyZone)
	case 2:
		spread(d, corev1.LabelHostname)
	case 3:
		keepApart(d)
	case 4:
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelTopologyZone, LabelSelector: d.Spec.Selector}},
		}}
	}
}

func (g *generator) addDistinct() {
	cpu := min(20+500*math.Exp(0.8*g.NormFloat64()), 15000)
	g.add(1, int64(cpu), 32+int64(cpu*math.Exp2(3*g.Float64())))
}

func (g *generator) addJob() {
	gpus := g.pick(0, 1, 1, 1, 1, 1, 1, 2, 4, 8)
	cpu := max(gpus, 1) * g.pick(1000, 2000, 3000, 4000, 6000, 8000, 11000)
	replicas := g.skewed(4, max(4, g.total/10)) / int(max(gpus, 1))
	d := g.add(max(replicas, 1), cpu, cpu/1000*g.pick(2048, 3072, 4096, 6144))
	if spec := &d.Spec.Template.Spec; gpus > 0 {
		count := *resource.NewQuantity(gpus, resource.DecimalSI)
		spec.Containers[0].Resources.Requests[catalog.ResourceNVIDIAGPU] = count
		spec.Containers[0].Resources.Limits = corev1.ResourceList{catalog.ResourceNVIDIAGPU: count}
		spec.Tolerations = []corev1.Toleration{{Key: string(catalog.ResourceNVIDIAGPU), Operator: corev1.TolerationOpExists}}
	}
}

func (g *generator) add(replicas int, milliCPU, memoryMiB int64) *appsv1.Deployment {
	name, replicas := fmt.Sprintf("app%d", len(g.Deployments)), min(replicas, g.left)
	d := &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selector(name), Template: template(name, milliCPU, memoryMiB)},
	}
	g.Deployments, g.left = append(g.Deployments, d), g.left-replicas
	return d
}

func spread(d *appsv1.Deployment, key string) {
	d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: d.Spec.Selector},
	}
}

func keepApart(d *appsv1.Deployment) {
	d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: d.Spec.Selector}},
	}}
}

func selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func template(app string, milliCPU, memoryMiB int64) corev1.PodTemplateSpec {
	requests := catalog.Resources{MilliCPU: milliCPU, Memory: memoryMiB << 20}.List()
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector(app).MatchLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "pause", Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

func daemonSet(name string, milliCPU, memoryMiB int64) *appsv1.DaemonSet {
	set := &appsv1.DaemonSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec:       appsv1.DaemonSetSpec{Selector: selector(name), Template: template(name, milliCPU, memoryMiB)},
	}
	set.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return set
}

func provisioner(name string, categories ...string) *v1alpha1.Provisioner {
	return &v1alpha1.Provisioner{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Provisioner"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.ProvisionerSpec{
			Requirements: []v1alpha1.Requirement{
				{Key: corev1.LabelTopologyZone, Operator: v1alpha1.OpIn, Values: zones},
				{Key: v1alpha1.LabelInstanceCategory, Operator: v1alpha1.OpIn, Values: categories},
				{Key: v1alpha1.LabelInstanceGeneration, Operator: v1alpha1.OpGt, Values: []string{"2"}},
			},
			Delivery: v1alpha1.DeliveryBind,
			Disruption: v1alpha1.Disruption{
				Consolidation: v1alpha1.ConsolidateWhenCheaper, ConsolidateAfter: "30s", ExpireAfter: "720h",
				Budgets: []v1alpha1.Budget{{Nodes: "10%"}},
			},
		},
	}
}
