"""The pages of django-allauth that we use, and no others: there is no sign-up, and nobody changes their own email."""

from allauth.account import views as account
from allauth.mfa.base import views as mfa
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.urls import include, path, re_path

from supportdesk.core.tenants.login import views

urlpatterns = [
    path("login/", views.Login.as_view(), name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("inactive/", account.account_inactive, name="account_inactive"),
    path("setup/<str:key>/", views.set_up, name="setup"),
    path("join/<str:key>/", views.join, name="join"),
    path("password/", account.password_change, name="account_change_password"),
    path("password/set/", account.password_set, name="account_set_password"),
    path("password/confirm/", account.reauthenticate, name="account_reauthenticate"),
    path("password/reset/", views.ResetPassword.as_view(), name="account_reset_password"),
    path("password/reset/sent/", account.password_reset_done, name="account_reset_password_done"),
    path("password/reset/done/", account.password_reset_from_key_done, name="account_reset_password_from_key_done"),
    re_path(
        r"^password/reset/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>[^/]+)/$",
        account.password_reset_from_key,
        name="account_reset_password_from_key",
    ),
    path("two-factor/", mfa.index, name="mfa_index"),
    path("two-factor/code/", mfa.authenticate, name="mfa_authenticate"),
    path("two-factor/confirm/", mfa.reauthenticate, name="mfa_reauthenticate"),
    path("two-factor/app/", include("allauth.mfa.totp.urls")),
    path("two-factor/recovery/", include("allauth.mfa.recovery_codes.urls")),
    path("<slug:provider_id>/login/", views.reaching_provider(oidc.login), name="openid_connect_login"),
    path("<slug:provider_id>/login/callback/", views.reaching_provider(oidc.callback), name="openid_connect_callback"),
]
