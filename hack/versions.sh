# The pinned programs, for other scripts to source. pkg/sandbox/controlplane names the first two as well.
KUBERNETES_VERSION=1.34.3
ETCD_VERSION=3.4.16
# With conda-forge's etcd the API server cannot serve a current list from its cache, as it does on EKS, and reads every
# pod to list those of one node. "make soak" therefore builds a later one.
RECENT_ETCD_VERSION=3.6.18

# describe_tool sets the conda-forge packages that a tool needs, and the programs that it provides.
describe_tool() {
  case $1 in
    control-plane)
      packages="kubernetes-server=$KUBERNETES_VERSION kubernetes-client=$KUBERNETES_VERSION etcd=$ETCD_VERSION"
      programs="etcd kube-apiserver kube-scheduler kube-controller-manager kubectl"
      ;;
    recent-etcd) packages="go.etcd.io/etcd/server/v3@v$RECENT_ETCD_VERSION" programs="" ;;
    aws) packages="moto=5.1.22 flask flask-cors awscli=2.36.47 cfn-lint=1.47.1" programs="moto_server aws cfn-lint" ;;
    golangci-lint) packages="golangci-lint=2.12.2" programs="golangci-lint" ;;
    helm) packages="kubernetes-helm=4.2.0" programs="helm" ;;
    hugo) packages="hugo=0.162.1" programs="hugo" ;;
    ko) packages="ko=0.18.1" programs="ko" ;;
    # conda-forge's prometheus has no promtool, so this one is Debian's package.
    promtool) packages="prometheus" programs="promtool" ;;
    *)
      echo "hack/versions.sh knows no tool called $1" >&2
      return 1
      ;;
  esac
}
